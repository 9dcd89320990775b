"""enable_keys_sql on three million rows while clients write, with its first build cut short."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import psycopg
import pytest

from keys_calls import create, value

ROWS = 3_000_000
LAYOUTS = {
    "plain": "",
    "partitioned": """PARTITION BY LIST (shard);
        CREATE TABLE big_0 PARTITION OF big FOR VALUES IN (0);
        CREATE TABLE big_1 PARTITION OF big FOR VALUES IN (1)""",
}
STATEMENTS = "SELECT idem.enable_keys_sql('big', '{shard}', 'text', fingerprint => true)"


def migrate(db):
    for (statement,) in db.execute(STATEMENTS).fetchall():
        db.execute(statement)


def write_until(done, db):
    """Returns the number of rows inserted. A write that fails or is held up for long raises."""
    db.execute("SET lock_timeout = '3s'")
    for written in count():
        if done.wait(0.001):
            return written
        row = value(db, "INSERT INTO big (shard) VALUES (%s) RETURNING id", written % 2)
        db.execute("UPDATE big SET n = n + 1 WHERE id = %s", [row - ROWS])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_busy_table_is_migrated_with_no_failed_write(database, db, connect, layout):
    db.execute(f"""
        CREATE TABLE big (id bigserial, shard integer, n integer DEFAULT 0) {LAYOUTS[layout]};
        INSERT INTO big (shard) SELECT n % 2 FROM generate_series(1, {ROWS}) AS n;
        ALTER TABLE big ADD PRIMARY KEY (id, shard)""")
    invalid = "SELECT count(*) FROM pg_index WHERE NOT indisvalid"
    done = Event()

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write_until, done, connect()) for _ in range(3)]
        try:
            # An open snapshot keeps the build from finishing before it can be cancelled.
            with connect().transaction() as older:
                older.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
                first = pool.submit(migrate, connect())
                database.cluster.wait_until(f"SELECT ({invalid}) > 0", database.name)
                db.execute("SELECT pg_cancel_backend(pid) FROM pg_stat_progress_create_index")
                assert isinstance(first.exception(), psycopg.errors.QueryCanceled)
            assert value(db, invalid) == 1
            migrate(db)
        finally:
            done.set()
    written = [writer.result() for writer in writers]

    assert min(written) > 0
    assert value(db, "SELECT count(*) FROM big") == ROWS + sum(written)
    assert value(db, invalid) == 0
    assert db.execute(STATEMENTS).fetchall() == []
    data = {"idempotency_key": "k", "shard": 1}
    assert create(db, "big", data) == create(db, "big", data)
