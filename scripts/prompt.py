"""make psql: opens psql, as a plain role, on a throwaway database that has idem."""

import signal
import subprocess

from harness.cluster import running_cluster
from harness.installation import staged
from harness.process import main


def prompt() -> int:
    with staged() as installation, running_cluster(installation) as cluster:
        cluster.create_database("demo", owner="demo")
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's, to cancel a query
        command = [installation.program("psql"), "--no-psqlrc"]
        return subprocess.run(command, env=cluster.environment("demo", "demo")).returncode


if __name__ == "__main__":
    main(prompt)
