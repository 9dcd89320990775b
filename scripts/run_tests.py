"""make test: runs the quick suites, or the named ones, on a private server."""

import sys

from harness.installation import staged
from harness.process import main
from harness.suites import QUICK_SUITES, conclude, run_suites


def run_tests() -> int:
    with staged() as installation:
        return conclude(run_suites(installation, sys.argv[1:] or QUICK_SUITES))


if __name__ == "__main__":
    main(run_tests)
