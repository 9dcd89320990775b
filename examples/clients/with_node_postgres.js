// idem with node-postgres (npm install pg). It connects as the PG* environment variables say.

const { randomUUID } = require("node:crypto");
const { Pool } = require("pg");

const db = new Pool();

async function createAsset(key, fields) {
  // Always stringify: node-postgres would send an array, as for a batch, as a SQL array.
  const data = JSON.stringify({ ...fields, idempotency_key: key });
  const { rows } = await db.query("SELECT * FROM idem.insert_or_return(NULL::asset, $1)", [data]);
  return rows[0];
}

async function main() {
  const key = randomUUID();
  for (const title of ["Orders", "Orders", "Refunds"]) {
    try {
      const asset = await createAsset(key, { resource: "URN:Kafka:main:topic:orders", title });
      console.log("created", asset.id, asset.resource, asset.title);
    } catch (error) {
      console.log("refused", error.code);
    }
  }

  await db.query("INSERT INTO asset (resource, title) VALUES ($1, $2)", [
    "URN:Kafka:main:topic:users",
    "Users",
  ]);

  const found = await db.query("SELECT * FROM asset WHERE resource = $1", [
    "urn:KAFKA:main:topic:users",
  ]);
  console.log("found", found.rows[0].title);
  const under = await db.query("SELECT * FROM asset WHERE resource <@ $1 ORDER BY resource", [
    "urn:kafka:main",
  ]);
  console.log("under", ...under.rows.map((asset) => asset.resource));
}

main().finally(() => db.end());
