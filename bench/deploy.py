"""Deploys of 100,000 jobs in 40 layers with three sources each.

The baseline is plain SQL that stores the same jobs, sources and edges as indexed rows, with no
checks and no history. Both read the document as jsonb from a table, start from empty tables after
a checkpoint, and commit. The changed job gains an edge from the middle of the graph, so the search
for cycles has half the layers to go through.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

from psycopg.types.json import Jsonb

from bench.graphs import LAYERS, layered_document
from harness.database import Connection
from harness.measure import Bench, backend_memory, median_seconds, seconds

SETTINGS = {"shared_buffers": "2GB", "work_mem": "256MB", "min_wal_size": "4GB"}

DOCUMENTS = """
    CREATE TABLE document (project text PRIMARY KEY, body jsonb);
    ALTER TABLE document ALTER body SET STORAGE EXTERNAL;
"""

EMPTY_TABLES = """
    DROP TABLE IF EXISTS job, source, edge;
    DROP EXTENSION idem;
    CREATE EXTENSION idem;
    CREATE TABLE job (
        id integer PRIMARY KEY, project text COLLATE "C", name text COLLATE "C", namespace text,
        destination text COLLATE "C" UNIQUE, UNIQUE (project, name));
    CREATE TABLE source (urn text COLLATE "C", job integer, PRIMARY KEY (urn, job));
    CREATE TABLE edge (job integer, upstream integer, PRIMARY KEY (job, upstream));
"""

BASELINE = """
    WITH entry AS (
        SELECT id::integer, project, e
        FROM document, jsonb_array_elements(body -> 'jobs') WITH ORDINALITY AS entries (e, id)
        WHERE project = 'p0'
    ), jobs AS (
        INSERT INTO job SELECT id, project, e ->> 'name', e ->> 'namespace', e ->> 'destination'
        FROM entry
    )
    INSERT INTO source SELECT jsonb_array_elements_text(e -> 'sources'), id FROM entry;
    INSERT INTO edge SELECT s.job, j.id FROM source AS s JOIN job AS j ON j.destination = s.urn;
"""


def store(db: Connection, project: str, document: dict[str, Any]) -> None:
    db.execute("INSERT INTO document VALUES (%s, %s)", [project, Jsonb(document)])


def deploy(db: Connection, project: str) -> None:
    query = "SELECT count(*) FROM document, idem.deploy(project, body) WHERE project = %s"
    db.execute(query, [project])


def number(db: Connection, query: str) -> int:
    return int(db.execute(query).fetchall()[0][0])


def start_empty(db: Connection, superuser: Connection) -> None:
    db.execute(EMPTY_TABLES)
    superuser.execute("CHECKPOINT")


@contextmanager
def peak_private_memory(db: Connection) -> Iterator[list[int]]:
    """Samples every 10 ms, since the kernel's own peak counts shared buffers too."""
    peak, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], backend_memory(db))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def time_changes(db: Connection, jobs: list[dict[str, Any]]) -> dict[str, float]:
    width = len(jobs) // LAYERS
    changed = jobs[LAYERS // 2 * width]
    upstreams = count((LAYERS // 2 - 1) * width)

    def change_one() -> None:
        sources = [*changed["sources"], jobs[next(upstreams)]["destination"]]
        db.execute("SELECT FROM idem.deploy('p0', %s)", [Jsonb([changed | {"sources": sources}])])

    written = "SELECT pg_current_wal_insert_lsn() - '0/0'"
    deploy(db, "p0")
    db.execute("VACUUM")
    before = number(db, written)
    times = median_seconds({"again": lambda: deploy(db, "p0")})
    times["written"] = number(db, written) - before
    return times | median_seconds({"one": change_one}, rounds=9)


def run(bench: Bench) -> None:
    size = bench.scaled(100_000)
    database = bench.database()
    db, superuser = database.connect(), database.connect("postgres")
    document = layered_document(size)
    db.execute(DOCUMENTS)
    store(db, "p0", document)

    rivals = {"idem": lambda: deploy(db, "p0"), "baseline": lambda: db.execute(BASELINE)}
    times = median_seconds(rivals, rounds=7, before=lambda: start_empty(db, superuser))
    first, baseline = times["idem"], times["baseline"]
    bench.compare(f"first deploy of {size:,} jobs", first, "plain SQL", baseline, at_most=1)

    times = time_changes(db, document["jobs"])
    bench.compare("the same again", times["again"], "plain SQL", baseline, at_most=0.142)
    bench.record("WAL written by five of those", times["written"], "B")
    bench.compare("one changed job", times["one"], "plain SQL", baseline, at_most=0.01)

    for project in range(1, 10):
        store(db, f"p{project}", layered_document(size, f"dwh{project}", seed=project))
    for _ in range(2):  # the first time, the kernel is still finding pages for the server
        start_empty(db, superuser)
        db = database.connect()
        with peak_private_memory(db) as peak:
            total = sum(seconds(partial(deploy, db, f"p{project}")) for project in range(10))
    bench.compare("ten times the jobs", total, "first deploy", first, at_most=13)
    length = number(db, "SELECT pg_column_size(body) FROM document WHERE project = 'p0'")
    bench.compare("peak memory in those", peak[0], "one document", length, "B", at_most=10)
