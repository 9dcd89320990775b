"""make test-all: the slow suites, then the quick ones on every version and under sanitizers."""

from harness.installation import VERSIONS, on_conda_server, on_system_server
from harness.process import main
from harness.suites import Tally, chosen, conclude, run_pytest, run_sql_suites


def run_slow_suites() -> Tally:
    print("== test/full", flush=True)
    with on_system_server() as installation:
        return run_pytest(installation, chosen("test/full/test_*.py"))


def run_quick_suites(major: int, sanitize: bool = False, with_pytest: bool = False) -> Tally:
    files = chosen("test/test_*.py") if with_pytest else []
    if not (files or chosen("test/sql/*.sql") or chosen("test/specs/*.spec")):
        return Tally()
    print(f"== PostgreSQL {major}{', with sanitizers' if sanitize else ''}", flush=True)
    with on_conda_server(major, sanitize) as installation:
        return run_sql_suites(installation) + run_pytest(installation, files)


def run_all_tests() -> int:
    tally = run_slow_suites()
    for major in VERSIONS:
        tally += run_quick_suites(major, with_pytest=major == VERSIONS[0])
    tally += run_quick_suites(VERSIONS[-1], sanitize=True, with_pytest=True)
    return conclude(tally)


if __name__ == "__main__":
    main(run_all_tests)
