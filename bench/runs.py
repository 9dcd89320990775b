"""Four pgbench workers, each claiming one job and then finishing it, a transaction for each call.
Their role has only the run access, so each call pays for its check.

idem's jobs are in 40 layers, with three upstreams and four resources to check each. The rival is a
bare FOR UPDATE SKIP LOCKED queue of as many jobs, freshly filled, with no dependencies: it marks a
job as taken and then deletes it, which is quicker than keeping a record as idem does. The two are
compared with commits that wait for the disk, and with ones that do not, which leaves only the work.

Runs of different sizes are compared without that wait too. Each size has its own database, and the
small one drains 20 runs in a row, so that starting the connections does not count against it.
"""

from functools import partial

from psycopg.types.json import Jsonb

from bench.graphs import layered_document
from harness.database import Database
from harness.measure import Bench, medians, pgbench_rate, seconds

WORKERS = 4
SMALL_RUN = 1000
SMALL_RUNS_IN_A_ROW = 20

# A worker that finds nothing ready goes on to the next run, and leaves the rest to the others.
IDEM_WORKER = r"""
    \set got false
    SELECT true AS got, token, spec FROM idem.claim_jobs(:run, 'worker') \aset
    \if :got
        SELECT idem.finish_job(:token);
    \else
        \set run least(:run + 1, :last_run)
    \endif
"""

BARE_QUEUE = """
    DROP TABLE IF EXISTS queue;
    CREATE TABLE queue (id integer PRIMARY KEY, worker text, lease_until timestamptz, spec jsonb);
    CREATE INDEX ON queue (id) WHERE worker IS NULL;
    INSERT INTO queue (id) SELECT generate_series(1, {jobs});
    GRANT ALL ON queue TO worker;
    ANALYZE queue;
"""

BARE_WORKER = r"""
    \set got false
    UPDATE queue SET worker = 'worker', lease_until = clock_timestamp() + interval '5 minutes'
    WHERE id = (SELECT id FROM queue WHERE worker IS NULL ORDER BY id LIMIT 1
                FOR UPDATE SKIP LOCKED)
    RETURNING true AS got, id, spec \aset
    \if :got
        DELETE FROM queue WHERE id = :id;
    \endif
"""


class Workload:
    """A database with one layered graph deployed."""

    def __init__(self, bench: Bench, jobs: int) -> None:
        document = layered_document(jobs)
        self.jobs = len(document["jobs"])
        self.database: Database = bench.database()
        self.db = self.database.connect()
        self.db.execute("SELECT count(*) FROM idem.deploy('p', %s)", [Jsonb(document)])
        self.db.execute("SELECT idem.grant_access('worker', 'run')")
        self.set_synchronous_commit("off")

    def number(self, query: str) -> int:
        return int(self.db.execute(query).fetchall()[0][0])

    def set_synchronous_commit(self, value: str) -> None:
        self.db.execute(f"ALTER DATABASE {self.database.name} SET synchronous_commit = {value}")

    def start(self) -> int:
        return self.number("SELECT idem.start_run()")

    def work(self, script: str, jobs: int, *options: str) -> float:
        """Seconds for as many turns as there are jobs. A turn that finds no job is lost."""
        turns = max(jobs // WORKERS, 1)
        clients = ["-Uworker", f"-c{WORKERS}", "-j2", f"-t{turns}"]
        rate = pgbench_rate(self.database, script, *clients, *options)
        return turns * WORKERS / rate

    def idem_rate(self, runs: int = 1) -> float:
        first, *_ = started = [self.start() for _ in range(runs)]
        options = [f"-Drun={first}", f"-Dlast_run={started[-1]}"]
        spent = self.work(IDEM_WORKER, runs * self.jobs, *options)
        return self.number(f"SELECT sum(succeeded) FROM idem.runs WHERE run >= {first}") / spent

    def bare_rate(self) -> float:
        self.db.execute(BARE_QUEUE.format(jobs=self.jobs))
        spent = self.work(BARE_WORKER, self.jobs)
        return (self.jobs - self.number("SELECT count(*) FROM queue")) / spent

    def start_cost(self, runs: int = 1) -> float:
        return seconds(lambda: [self.start() for _ in range(runs)]) / (runs * self.jobs)


def against_a_bare_queue(bench: Bench) -> None:
    load = Workload(bench, bench.scaled(10_000))
    for setting in ("on", "off"):
        load.set_synchronous_commit(setting)
        rates = medians({"idem": load.idem_rate, "bare": load.bare_rate}, rounds=3)
        what = f"Claim and finish {load.jobs:,} jobs, synchronous_commit {setting}"
        bench.compare(what, rates["idem"], "bare queue", rates["bare"], "jobs/s", at_least=0.5)


def against_a_small_run(bench: Bench) -> None:
    large, small = Workload(bench, bench.scaled(100_000)), Workload(bench, SMALL_RUN)
    runs = bench.scaled(SMALL_RUNS_IN_A_ROW)
    size, rival = f"for each job of {large.jobs:,}", f"run of {small.jobs:,}"

    rates = medians({"large": large.idem_rate, "small": partial(small.idem_rate, runs)}, rounds=3)
    bench.compare(
        f"Claim and finish, {size}", 1 / rates["large"], rival, 1 / rates["small"], at_most=2
    )
    costs = medians({"large": large.start_cost, "small": partial(small.start_cost, runs)}, rounds=3)
    bench.compare(f"start_run, {size}", costs["large"], rival, costs["small"], at_most=2)


def run(bench: Bench) -> None:
    bench.cluster.psql("CREATE ROLE worker LOGIN")
    against_a_bare_queue(bench)
    against_a_small_run(bench)
