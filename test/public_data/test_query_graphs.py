"""The known answers for two real job graphs and two dbt manifests."""

import json

import networkx as nx
import pytest

from deploying import deploy, edges
from query_reference import levels_of


def plan_agrees_with_networkx(db):
    levels = dict(db.execute("SELECT job, level FROM idem.plan()").fetchall())
    graph = nx.DiGraph(list(edges(db))).reverse()
    graph.add_nodes_from(name for (name,) in db.execute("SELECT job FROM idem.jobs"))
    assert levels == levels_of(graph)
    return graph


@pytest.mark.parametrize(
    ("file", "size", "top_level", "start", "downstream", "unresolved"),
    [
        ("mozilla", (1634, 1823), 13, "telemetry_derived.clients_daily_v6", 132, 2),
        ("tuva", (1196, 1955), 34, "input_layer__medical_claim", 540, 0),
    ],
)
def test_graph(db, public_data, file, size, top_level, start, downstream, unresolved):
    deploy(db, "p", json.loads((public_data / f"graphs/{file}.json").read_bytes()))
    graph = plan_agrees_with_networkx(db)
    assert (len(graph), graph.size()) == size
    assert db.execute("SELECT max(level) FROM idem.plan()").fetchone() == (top_level,)
    assert db.execute("SELECT idem.downstream(%s)", [start]).rowcount == downstream
    assert db.execute("SELECT idem.plan(%s)", [f"{start}+"]).rowcount == downstream + 1

    problems = db.execute("SELECT job, problem FROM idem.plan() WHERE problem <> ''").fetchall()
    assert [problem for _, problem in problems] == ["cycle"] * unresolved
    assert all("telemetry_derived.clients_histogram_aggregates_" in job for job, _ in problems)

    counts = "SELECT job, (SELECT count(*) FROM idem.downstream(jobs.job)) FROM idem.jobs"
    assert dict(db.execute(counts).fetchall()) == {
        name: len(nx.descendants(graph, name)) for name in graph
    }


@pytest.mark.parametrize(
    ("file", "size"), [("jaffle_shop", (8, 8)), ("fivetran_shopify", (150, 184))]
)
def test_manifest(db, public_data, file, size):
    manifest = (public_data / f"dbt/{file}.manifest.json").read_text("utf-8")
    db.execute("SELECT idem.deploy('p', idem.from_dbt(%s))", [manifest])
    graph = plan_agrees_with_networkx(db)
    assert (len(graph), graph.size()) == size
