"""Other people's graphs and dbt manifests give the figures that networkx gave for them."""

import json
import random

import pytest
from psycopg.types.json import Jsonb

from deploying import deploy, edges, verify

CYCLE = "telemetry_derived.clients_histogram_aggregates_"


@pytest.mark.parametrize(
    ("file", "jobs", "dependencies", "unresolved"),
    [
        ("graphs/mozilla.json", 1634, 1823, 2),
        ("graphs/tuva.json", 1196, 1955, 0),
        ("dbt/jaffle_shop.manifest.json", 8, 8, 0),
        ("dbt/fivetran_shopify.manifest.json", 150, 184, 0),
    ],
)
def test_figures(db, public_data, file, jobs, dependencies, unresolved):
    document = json.loads((public_data / file).read_text("utf-8"))
    if file.startswith("dbt/"):
        [document] = db.execute("SELECT idem.from_dbt(%s)", [Jsonb(document)]).fetchone()
    problems = [change for change in deploy(db, "p", document) if change.problem]

    counts = db.execute("SELECT jobs, dependencies, unresolved, rejected FROM idem.metrics")
    assert counts.fetchall() == [(jobs, dependencies, unresolved, 0)]
    assert all(CYCLE in change.name and change.problem == "cycle" for change in problems)
    assert {(change.action, change.revision) for change in deploy(db, "p", document)} == {
        ("unchanged", None)
    }
    assert verify(db) == []


def test_jobs_deployed_a_few_at_a_time_in_any_order_give_the_same_edges(db, public_data):
    jobs = json.loads((public_data / "graphs/tuva.json").read_text("utf-8"))["jobs"]
    with db.transaction(force_rollback=True):
        deploy(db, "p", jobs)
        at_once = edges(db)

    random.Random(1).shuffle(jobs)
    for start in range(0, len(jobs), 10):
        deploy(db, "p", jobs[start : start + 10])
    assert edges(db) == at_once
