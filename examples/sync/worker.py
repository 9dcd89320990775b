"""Syncs the CRM's streams in parallel, prints a report, and exits with 1 if the run failed."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID

import api
import psycopg
from psycopg.types.json import Jsonb

WORKERS = 4
POLL_SECONDS = 0.1
LEASE_LOST = "ID003"

Connection = psycopg.Connection[Any]


def value(db: Connection, query: str, *parameters: object) -> Any:
    [(result,)] = db.execute(query, parameters)
    return result


def outcome(db: Connection, run: int) -> str:
    return str(value(db, "SELECT idem.run_outcome(%s)", run))


def sync_stream(db: Connection, port: int, token: UUID, stream: str, path: str) -> None:
    try:
        records = api.get(port, path)
        with db.transaction():  # the records are stored if and only if the job succeeds
            db.execute("DELETE FROM crm_record WHERE stream = %s", [stream])
            db.execute(
                "INSERT INTO crm_record SELECT %s, jsonb_array_elements(%s)",
                [stream, Jsonb(records)],
            )
            db.execute("SELECT idem.finish_job(%s)", [token])
    except Exception as error:
        # From the status, idem decides whether to skip the stream or count a failed attempt.
        status = error.status if isinstance(error, api.StatusError) else None
        db.execute("SELECT idem.fail_job(%s, %s, %s, %s)", [token, str(error), status, stream])


def work(run: int, port: int, name: str) -> None:
    with psycopg.connect(autocommit=True) as db:
        while outcome(db, run) == "running":
            jobs = db.execute("SELECT token, spec FROM idem.claim_jobs(%s, %s)", [run, name])
            if not jobs.rowcount:  # what is left is with other workers, or waits for them
                time.sleep(POLL_SECONDS)
            for token, spec in jobs:
                try:
                    sync_stream(db, port, token, spec["stream"], spec["path"])
                except psycopg.Error as error:
                    if error.sqlstate != LEASE_LOST:  # taken over or cancelled: no longer ours
                        raise


def print_report(db: Connection, run: int) -> None:
    print(f"Run {run}: {outcome(db, run)}\n")
    report = """
        SELECT job, state, attempts,
            (SELECT count(*) FROM crm_record WHERE stream = (spec ->> 'stream')::urn)
        FROM idem.run_jobs WHERE run = %s ORDER BY job"""
    for job, state, attempts, records in db.execute(report, [run]):
        detail = f"records: {records}" if state == "succeeded" else f"attempts: {attempts}"
        print(f"{job:<15}{state:<11}{detail}")
    failures = "SELECT kind, message, jobs FROM idem.run_failures(%s)"
    for kind, message, jobs in db.execute(failures, [run]):
        print(f"\n{kind}: {message}\n  {', '.join(jobs)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exclude", metavar="SELECTOR", help="streams to leave out")
    exclude = parser.parse_args().exclude

    with api.serving() as port, psycopg.connect(autocommit=True) as db:
        account = Jsonb(api.get(port, "/account"))
        db.execute("SELECT idem.set_availability_data('urn:crm:acme', %s)", [account])
        run = value(db, "SELECT idem.start_run('project:crm', %s)", exclude)
        with ThreadPoolExecutor(WORKERS) as pool:
            workers = [pool.submit(work, run, port, f"worker-{n}") for n in range(WORKERS)]
        for worker in workers:
            worker.result()
        print_report(db, run)
        return 1 if outcome(db, run) == "failed" else 0


if __name__ == "__main__":
    sys.exit(main())
