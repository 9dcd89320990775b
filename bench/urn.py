"""The urn type against text COLLATE "C", on a million URNs of about 90 bytes.

They share long prefixes, as a catalog's do: five services, and a thousand scopes that each hold
0.1% of the rows, in random order. Rivals take turns, and the median is reported. Tables are
unlogged and every query runs in one process, so that neither the disk nor the scheduler dilutes a
difference between the types. Validation is timed as a whole query, scan included;
its rival is the RFC's grammar as a regular expression. Sorts and index builds are timed with room
to work in memory, and again with the server's default memory, where they spill.
"""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.cluster import SUPERUSER
from harness.database import Connection
from harness.measure import Bench, median_seconds
from harness.process import scratch_folder

SETTINGS = {
    "autovacuum": "off",
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
}

ROWS = 1_000_000
SCOPES = 1000
SERVICES = ("bigquery", "postgres", "snowflake", "clickhouse", "redshift")
TABLES = {"urns": "urn", "texts": 'text COLLATE "C"'}
RIVAL = 'text COLLATE "C"'

PCHAR = "(?:[A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})"
COMPONENT = f"{PCHAR}(?:{PCHAR}|[/?])*"
GRAMMAR = (
    f"^[UuOo][Rr][Nn]:[A-Za-z0-9][A-Za-z0-9-]{{0,30}}[A-Za-z0-9]:{PCHAR}(?:{PCHAR}|/)*"
    f"(?:\\?\\+{COMPONENT})?(?:\\?={COMPONENT})?(?:#(?:{PCHAR}|[/?])*)?$"
)


def scope_prefix(scope: int) -> str:
    return f"urn:{SERVICES[scope % len(SERVICES)]}:acme-production-{scope:04}"


def write_urns(path: Path, count: int) -> None:
    chance = random.Random(8141)
    urns = [
        f"{scope_prefix(n % SCOPES)}:table:analytics_warehouse_{chance.randrange(20):02}"
        f".daily_bookings_{chance.getrandbits(40):010x}\n"
        for n in range(count)
    ]
    chance.shuffle(urns)
    path.write_text("".join(urns))


def race(
    bench: Bench, db: Connection, what: str, statement: str, at_most: float, before: str = "SELECT"
) -> None:
    """Times a statement on each table, whose name takes the place of {table}."""
    times = median_seconds(
        {table: partial(db.execute, statement.format(table=table)) for table in TABLES},
        rounds=7,
        before=partial(db.execute, before),
    )
    bench.compare(what, times["urns"], RIVAL, times["texts"], at_most=at_most)


def load(bench: Bench, db: Connection) -> None:
    with scratch_folder() as folder:
        path = folder / "urns"
        write_urns(path, bench.scaled(ROWS))
        for table, column_type in TABLES.items():
            db.execute(f"CREATE UNLOGGED TABLE {table} (id {column_type})")
        copy = f"COPY {{table}} FROM '{path}'"
        race(bench, db, "COPY in", copy, at_most=1.15, before="TRUNCATE urns, texts")
        for table in TABLES:
            db.execute(f"TRUNCATE {table}; {copy.format(table=table)}")
    db.execute("VACUUM ANALYZE urns, texts")


def counter(db: Connection, condition: str, expected: int) -> Callable[[], None]:
    def count() -> None:
        found = db.execute(f"SELECT count(*) FROM texts WHERE {condition}").fetchone()
        assert found == (expected,), condition

    return count


def validation(bench: Bench, db: Connection) -> None:
    conditions = {"urn": "urn_is_valid(id)", "regex": f"id ~ $re${GRAMMAR}$re$"}
    times = median_seconds(
        {name: counter(db, test, bench.scaled(ROWS)) for name, test in conditions.items()}, rounds=3
    )
    bench.compare(
        "urn_is_valid", times["urn"], "regular expression", times["regex"], at_most=1 / 25
    )


def sorting(bench: Bench, db: Connection) -> None:
    build = "CREATE INDEX {table}_index ON {table} (id)"
    drop = "DROP INDEX IF EXISTS urns_index, texts_index"
    sort = "SELECT id FROM {table} ORDER BY id OFFSET 1e9"
    race(bench, db, "B-tree build, default memory", build, at_most=1, before=drop)
    db.execute(drop)
    race(bench, db, "Sort, default memory", sort, at_most=1)
    db.execute("SET work_mem = '512MB'; SET maintenance_work_mem = '512MB'")
    race(bench, db, "Sort, in memory", sort, at_most=1)
    race(bench, db, "B-tree build, in memory", build, at_most=1 / 1.4, before=drop)
    db.execute(drop)


def hash_join(bench: Bench, db: Connection) -> None:
    db.execute("SET enable_mergejoin = off")
    race(bench, db, "Hash join", "SELECT count(*) FROM {table} a JOIN {table} b USING (id)", 1)


def prefix_queries(bench: Bench, db: Connection) -> None:
    for table in TABLES:
        db.execute(f"CREATE INDEX ON {table} (id)")
    prefixes = [scope_prefix(scope) for scope in range(0, SCOPES, 5)]
    queries = {
        "urns": [f"SELECT id FROM urns WHERE id <@ '{prefix}'" for prefix in prefixes],
        "texts": [f"SELECT id FROM texts WHERE id LIKE '{prefix}:%'" for prefix in prefixes],
    }
    scripts = {
        table: ";".join(f"SELECT count(id) FROM ({query}) q" for query in each)
        for table, each in queries.items()
    }
    times = median_seconds(
        {table: partial(db.execute, script, prepare=False) for table, script in scripts.items()},
        rounds=15,
    )
    ours, theirs = (times[table] / len(prefixes) for table in TABLES)
    bench.compare("<@, planned and run", ours, "LIKE", theirs, at_most=1)

    actual = bench.scaled(ROWS) / SCOPES
    for table, what in (("urns", "<@"), ("texts", "LIKE on text")):
        plans = [db.execute(f"EXPLAIN (FORMAT JSON) {q}").fetchall()[0][0] for q in queries[table]]
        estimates = [plan[0]["Plan"]["Plan Rows"] for plan in plans]
        worst = max(max(estimates) / actual, actual / min(estimates))
        target = 3 if table == "urns" else None
        bench.compare(f"{what}, worst estimate", worst, "exact", 1, unit="x", at_most=target)


def run(bench: Bench) -> None:
    db = bench.database().connect(SUPERUSER, prepare_threshold=None)
    for step in (load, validation, sorting, hash_join, prefix_queries):
        step(bench, db)
