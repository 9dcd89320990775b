"""make demo and make psql: a throwaway database with idem, used by the plain role that owns it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.cluster import Cluster, running_cluster
from harness.installation import staged
from harness.process import ROOT, Failure, main, scratch_folder

NAME = "demo"  # of the database, its owner and the project
PSQL = ("psql", "--no-psqlrc")


def describe(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty"
    found = error.doc[error.pos :].partition("\n")[0].strip()[:40]
    return (
        f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}, "
        f"found {repr(found) if found else 'nothing more'}.\n"
        "JSON has no comments, and no comma before a closing bracket."
    )


def read_document() -> str | None:
    """The text of the file that DOCUMENT names. Checked first, so that a bad one fails at once."""
    name = os.environ.get("DOCUMENT")
    if not name:
        return None
    try:
        content = Path(name).expanduser().read_bytes()
        text = content.decode(json.detect_encoding(content))
        json.loads(text)
    except OSError as error:
        raise Failure(f"Cannot read {name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Failure(f"Cannot read {name}: {error}. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise Failure(f"{name} is not valid JSON: {describe(error)}") from error
    except (ValueError, RecursionError) as error:
        raise Failure(f"Cannot read {name}: {error}") from error
    return text


@contextmanager
def demo_cluster(extension: bool = True) -> Iterator[Cluster]:
    print("Building idem and starting a private PostgreSQL...", file=sys.stderr)
    with staged() as installation, running_cluster(installation) as cluster:
        cluster.create_database(NAME, owner=NAME, extension=extension)
        yield cluster


def show(cluster: Cluster, script: Path, *options: str) -> int:
    """Runs a script with its results and its errors in order on standard output."""
    with script.open() as lines:
        return subprocess.run(
            [*PSQL, "--quiet", "--pset=pager=off", *options],
            env={**cluster.environment(NAME, NAME), "PGCLIENTENCODING": "UTF8"},
            stdin=lines,
            stderr=subprocess.STDOUT,
        ).returncode


def deploy(cluster: Cluster, document: str) -> int:
    with scratch_folder() as folder:
        (folder / "document.json").write_text(document, "utf-8")
        file = f"--set=file={folder / 'document.json'}"
        return show(cluster, ROOT / "scripts/demo_document.sql", file)


def demo() -> int:
    if document := read_document():
        with demo_cluster() as cluster:
            status = deploy(cluster, document)
        next_step = "To query this graph: make psql, with the same DOCUMENT."
    else:
        with demo_cluster(extension=False) as cluster:
            status = show(cluster, ROOT / "examples/tour.sql", "--echo-queries")
        next_step = "Next: make psql for a prompt, or make demo DOCUMENT=jobs.json for your jobs."
    if status == 0:
        print(next_step)
    return status


def prompt() -> int:
    document = read_document()
    with demo_cluster() as cluster:
        if document and (status := deploy(cluster, document)):
            return status
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's, to cancel a query
        return subprocess.run(PSQL, env=cluster.environment(NAME, NAME)).returncode


if __name__ == "__main__":
    main(prompt if sys.argv[1:] == ["psql"] else demo)
