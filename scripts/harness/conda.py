"""Programs that the distribution lacks, installed from conda-forge into the user's cache."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from harness.process import Failure, locked, run


def cache_folder() -> Path:
    """Root's cache is not in its home, where the user that servers run as could not read it."""
    if folder := os.environ.get("IDEM_CACHE_DIR"):
        return Path(folder).resolve()
    if os.geteuid() == 0:
        return Path("/var/cache/idem")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "idem"


def conda_environment(name: str, *packages: str) -> Path:
    """The prefix of an environment with these packages, created on first use."""
    prefix = cache_folder() / f"{name}-{hashlib.sha256(repr(packages).encode()).hexdigest()[:8]}"
    complete = prefix / ".complete"
    with locked(cache_folder() / f"{name}.lock"):
        if not complete.exists():
            if not shutil.which("micromamba"):
                raise Failure(f"micromamba is needed on PATH, to install {' '.join(packages)}")
            print(f"Installing {' '.join(packages)} into {prefix}", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
            run(["micromamba", "create", *options, "--prefix", prefix, *packages])
            complete.touch()
    return prefix
