"""Inputs from other URN parsers' test suites, and the RFC's examples of equivalence."""

import json


def rows(path):
    found = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
    assert found
    return found


def test_each_input_prints_as_it_should(db, public_data):
    for row in rows(public_data / "urn/vectors.jsonl"):
        query = "SELECT urn_try(%(input)s), urn_is_valid(%(input)s)"
        assert db.execute(query, row).fetchone() == (row["output"], row["output"] is not None), row


def test_each_pair_compares_as_it_should(db, public_data):
    for row in rows(public_data / "urn/equivalence.jsonl"):
        query = """SELECT a = b, NOT (a < b OR a > b), urn_hash(a) = urn_hash(b)
                   FROM CAST(%(a)s AS urn) a, CAST(%(b)s AS urn) b"""
        assert db.execute(query, row).fetchone() == (row["equal"],) * 3, row
