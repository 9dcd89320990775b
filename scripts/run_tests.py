"""make test: runs the quick suites on a private server."""

from harness.installation import staged
from harness.process import PUBLIC_DATA, main
from harness.suites import chosen, conclude, run_pytest, run_sql_suites


def run_tests() -> int:
    files = chosen("test/test_*.py")
    if PUBLIC_DATA.is_dir():
        files += chosen("test/public_data/test_*.py")
    with staged() as installation:
        tally = run_sql_suites(installation)
        tally += run_pytest(installation, files)
    return conclude(tally)


if __name__ == "__main__":
    main(run_tests)
