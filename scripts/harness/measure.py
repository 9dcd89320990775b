"""What a part of bench/ is given: databases, fair timing of rivals, and a table of ratios."""

import os
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness.cluster import Cluster
from harness.database import Connection, Database, new_database
from harness.process import scratch_folder

Action = Callable[[], object]


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(rivals: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, float]:
    """The median of each rival's own figure. They take turns, and turns at going first, so that
    a change in the machine's speed falls on all alike."""
    names = list(rivals)
    figures: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            figures[name].append(rivals[name]())
    return {name: statistics.median(figures[name]) for name in names}


def median_seconds(
    rivals: Mapping[str, Action], rounds: int = 5, before: Action | None = None
) -> dict[str, float]:
    """The median time of each rival, taking turns. `before` runs, untimed, ahead of each."""

    def timed(action: Action) -> Callable[[], float]:
        def once() -> float:
            if before:
                before()
            return seconds(action)

        return once

    return medians({name: timed(action) for name, action in rivals.items()}, rounds)


def backend_memory(connection: Connection, figure: str = "RssAnon") -> int:
    """Bytes that a connection's backend holds: RssAnon is its private memory now, and VmHWM the
    most it has had resident, shared buffers included."""
    status = Path(f"/proc/{connection.info.backend_pid}/status").read_text()
    return 1024 * int(status.split(f"{figure}:")[1].split()[0])


@contextmanager
def on_one_core(cluster: Cluster) -> Iterator[None]:
    """New clients and their backends share a core. Waking a second one for each round trip can
    take longer than a short statement does, and varies far more."""
    cores = os.sched_getaffinity(0)
    parents = [os.getpid(), int((cluster.data / "postmaster.pid").read_text().split()[0])]
    try:
        for parent in parents:
            os.sched_setaffinity(parent, {min(cores)})
        yield
    finally:
        for parent in parents:
            os.sched_setaffinity(parent, cores)


def pgbench_rate(database: Database, script: str, *options: str) -> float:
    """Transactions a second for a pgbench script, run with options such as "-c4", "-T3"."""
    with scratch_folder() as folder:
        (folder / "script").write_text(script)
        report = database.run("pgbench", "-n", "-Mprepared", "-f", folder / "script", *options)
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def quantity(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    elif unit == "B" and value >= 1e4:
        value, unit = (value / 1e6, "MB") if value >= 1e6 else (value / 1e3, "kB")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


@dataclass
class Bench:
    cluster: Cluster
    scale: float
    document: Path | None
    cleanup: ExitStack
    rows: list[list[str]] = field(default_factory=list)

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def database(self, options: str = "") -> Database:
        """A new database with idem, dropped when the part ends."""
        return self.cleanup.enter_context(new_database(self.cluster, options))

    def compare(
        self,
        what: str,
        ours: float,
        rival_name: str,
        rival: float,
        unit: str = "s",
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> None:
        """Adds a row with the ratio of idem's figure to the rival's, and its target if any."""
        ratio, target = ours / rival, ""
        if at_most is not None:
            target = f"at most {at_most:g}: {'met' if ratio <= at_most else 'MISSED'}"
        if at_least is not None:
            target = f"at least {at_least:g}: {'met' if ratio >= at_least else 'MISSED'}"
        theirs = f"{quantity(rival, unit)} ({rival_name})"
        self.rows.append([what, quantity(ours, unit), theirs, f"{ratio:.3g}", target])

    def record(self, what: str, value: float, unit: str = "s") -> None:
        """Adds a row for a figure that has no rival."""
        self.rows.append([what, quantity(value, unit), "", "", ""])

    def table(self) -> str:
        """The rows so far, as a Markdown table."""
        head = ["Measure", "idem", "Rival", "Ratio", "Target"]
        widths = [max(map(len, column)) for column in zip(head, *self.rows, strict=True)]
        rows = [head, ["-" * width for width in widths], *self.rows]
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
