"""Partitioning by urn, and idempotency keys on partitioned tables."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest


def add_hash_partitions(db, table, count=4):
    for n in range(count):
        db.execute(f"""CREATE TABLE {table}_{n} PARTITION OF {table}
                       FOR VALUES WITH (MODULUS {count}, REMAINDER {n})""")


def plan_of(db, query):
    return "\n".join(line for (line,) in db.execute(f"EXPLAIN (COSTS OFF) {query}"))


def test_hash_partitions_by_urn_are_even_and_pruned(db):
    db.execute("CREATE TABLE asset (id urn PRIMARY KEY) PARTITION BY HASH (id)")
    add_hash_partitions(db, "asset")
    db.execute("INSERT INTO asset SELECT 'urn:ex:t:' || n FROM generate_series(1, 8000) AS n")

    sizes = [size for (size,) in db.execute("SELECT count(*) FROM asset GROUP BY tableoid")]
    assert sizes == pytest.approx([2000] * 4, rel=0.1)

    another_spelling = "SELECT id::text FROM asset WHERE id = 'URN:EX:t:17#fragment'"
    assert plan_of(db, another_spelling).count(" on asset_") == 1
    assert db.execute(another_spelling).fetchall() == [("urn:ex:t:17",)]
    assert db.execute("SELECT count(*) FROM asset WHERE id <@ 'urn:ex:t'").fetchone() == (8000,)


@pytest.mark.parametrize(
    "migration", ["SELECT idem.enable_keys({});", "SELECT idem.enable_keys_sql({}) \\gexec"]
)
def test_racing_creates_on_a_partitioned_table_make_one_row_a_key(database, db, migration):
    db.execute("CREATE TABLE event (id serial, source urn NOT NULL) PARTITION BY HASH (source)")
    add_hash_partitions(db, "event")
    database.psql(migration.format("'event', '{source}', 'text'"))
    payloads = [
        json.dumps({"source": f"urn:ex:{source}", "idempotency_key": f"key-{key}"})
        for source in range(20)
        for key in range(15)
    ]

    def create_all(connection):
        create = "SELECT id FROM idem.insert_or_return(NULL::event, %s)"
        return [connection.execute(create, [payload]).fetchall() for payload in payloads]

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(create_all, [database.connect() for _ in range(6)])

    assert all(answers == first for answers in others)
    assert (
        sorted(row for (row,) in first) == db.execute("SELECT id FROM event ORDER BY 1").fetchall()
    )
    assert db.execute("SELECT count(DISTINCT tableoid) FROM event").fetchone() == (4,)


def test_keys_follow_partitions_that_come_and_go(db):
    db.execute("CREATE TABLE event (id serial, day date NOT NULL) PARTITION BY RANGE (day)")
    db.execute("SELECT idem.enable_keys('event', '{day}', 'text')")
    add = "CREATE TABLE event_{0} PARTITION OF event FOR VALUES FROM ('{0}-01-01') TO ('{0}-12-31')"

    def create(year):
        payload = json.dumps({"day": f"{year}-06-01", "idempotency_key": "k"})
        query = "SELECT id FROM idem.insert_or_return(NULL::event, %s)"
        return db.execute(query, [payload]).fetchone()[0]

    db.execute(add.format(2030))
    assert [create(2030), create(2030)] == [1, 1]
    db.execute(add.format(2031))
    assert [create(2031), create(2031), create(2030)] == [2, 2, 1]
    db.execute("DROP TABLE event_2030")
    db.execute(add.format(2030))
    assert [create(2030), create(2031)] == [3, 2]
