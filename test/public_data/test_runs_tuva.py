"""Real workers drain a real project's graph."""

import json

from runs_crew import drain_through_kills_and_a_crash, with_upstreams


def test_eight_workers_drain_tuva(own_database, public_data, tmp_path):
    jobs = json.loads((public_data / "graphs/tuva.json").read_text("utf-8"))["jobs"]
    assert sum(len(job["spec"]) for job in with_upstreams(jobs)) == 1955
    drain_through_kills_and_a_crash(own_database, tmp_path, jobs)
