"""Builds idem outside the checkout and installs it into a private copy of PostgreSQL."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness.process import ROOT, locked, run, scratch_folder

SOURCES = ("Makefile", "tasks.mk", "idem.control", "sql/*.sql", "src/*/*.[ch]")


@dataclass(frozen=True)
class Installation:
    """PostgreSQL's programs, with idem installed where they look for it."""

    bindir: Path
    server_environment: dict[str, str] = field(default_factory=dict)

    def program(self, name: str) -> str:
        return str(self.bindir / name)

    def config(self, name: str) -> str:
        return run([self.program("pg_config"), f"--{name}"]).strip()

    @property
    def major(self) -> int:
        return int(self.config("version").split()[1].split(".")[0])


def system_installation() -> Installation:
    """The PostgreSQL that PG_CONFIG names. It is never written to."""
    return Installation(Path(run([os.environ.get("PG_CONFIG", "pg_config"), "--bindir"]).strip()))


def make(folder: Path, arguments: Sequence[str]) -> None:
    """Runs make, free of the calling make's options, and passes the compiler's warnings on."""
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    command = ["make", "-s", "-O", f"-j{os.cpu_count()}", *arguments]
    sys.stderr.write(run(["sh", "-c", '"$@" 2>&1', "", *command], cwd=folder, env=environment))


def copy_sources(folder: Path) -> None:
    """Brings a copy of the sources up to date, touching only the files that differ."""
    wanted = {path.relative_to(ROOT) for pattern in SOURCES for path in ROOT.glob(pattern)}
    present = {path.relative_to(folder) for pattern in SOURCES for path in folder.glob(pattern)}
    if present - wanted:  # make does not notice a prerequisite that is gone
        shutil.rmtree(folder)
    for name in wanted:
        content, copy = (ROOT / name).read_bytes(), folder / name
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)


def build(server: Installation, variables: Sequence[str], goal: Sequence[str]) -> None:
    """Makes a goal in a copy of the sources, which IDEM_BUILD_DIR keeps for the next time."""
    variables = [f"PG_CONFIG={server.program('pg_config')}", "with_llvm=no", *variables]
    variant = hashlib.sha256(repr(variables).encode()).hexdigest()[:12]
    with scratch_folder() as scratch:
        folder = Path(os.environ.get("IDEM_BUILD_DIR") or scratch) / variant
        with locked(folder.with_suffix(".lock")):
            copy_sources(folder)
            make(folder, [*variables, *goal])


def link_contents(source: Path, target: Path) -> None:
    """Links a folder's files, less any idem installed there, which make would write through."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if entry.name == "extension":
            link_contents(entry, target / entry.name)
        elif not entry.name.startswith(("idem.", "idem--")):
            (target / entry.name).symlink_to(entry)


def mirror(server: Installation, root: Path) -> Installation:
    """Repeats an installation under root. The programs find their files from their own path."""

    def under_root(path: Path) -> Path:
        return root / path.relative_to("/")

    shutil.copytree(server.bindir, under_root(server.bindir))
    for name in ("sharedir", "pkglibdir"):
        folder = Path(server.config(name))
        link_contents(folder, under_root(folder))
    return Installation(under_root(server.bindir))


@contextmanager
def staged() -> Iterator[Installation]:
    """A throwaway copy of the system's PostgreSQL with the checkout's idem in it."""
    system = system_installation()
    with scratch_folder() as root:
        installation = mirror(system, root)
        build(system, [], ["install", f"DESTDIR={root}"])
        yield installation
