// idem with JDBC. Run: java -cp postgresql.jar WithJdbc.java 'jdbc:postgresql://...'

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

public class WithJdbc {
    record Asset(long id, String resource, String title) {}

    // setString serves for a urn and for a prefix, with no cast and no stringtype=unspecified.
    static List<Asset> query(Connection db, String sql, String... values) throws SQLException {
        try (PreparedStatement statement = db.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setString(i + 1, values[i]);
            }
            List<Asset> assets = new ArrayList<>();
            ResultSet rows = statement.executeQuery();
            while (rows.next()) {
                assets.add(new Asset(
                        rows.getLong("id"), rows.getString("resource"), rows.getString("title")));
            }
            return assets;
        }
    }

    static Asset createAsset(Connection db, UUID key, String resource, String title)
            throws SQLException {
        String call = """
                SELECT * FROM idem.insert_or_return(NULL::asset,
                    jsonb_build_object('idempotency_key', ?, 'resource', ?, 'title', ?))""";
        return query(db, call, key.toString(), resource, title).get(0);
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection(arguments[0])) {
            UUID key = UUID.randomUUID();
            for (String title : List.of("Orders", "Orders", "Refunds")) {
                try {
                    Asset asset = createAsset(db, key, "URN:Kafka:main:topic:orders", title);
                    System.out.println(
                            "created " + asset.id() + " " + asset.resource() + " " + asset.title());
                } catch (SQLException error) {
                    System.out.println("refused " + error.getSQLState());
                }
            }

            query(db, "INSERT INTO asset (resource, title) VALUES (?, ?) RETURNING *",
                    "URN:Kafka:main:topic:users", "Users");

            List<Asset> found = query(db, "SELECT * FROM asset WHERE resource = ?",
                    "urn:KAFKA:main:topic:users");
            System.out.println("found " + found.get(0).title());
            List<Asset> under = query(db,
                    "SELECT * FROM asset WHERE resource <@ ? ORDER BY resource", "urn:kafka:main");
            System.out.println(
                    "under " + String.join(" ", under.stream().map(Asset::resource).toList()));
        }
    }
}
