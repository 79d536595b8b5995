"""Environments from conda-forge, for tests and benchmarks. They are kept in the build directory."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from bench.environment import BUILD

TOOLS = BUILD / "tools"


class Unavailable(Exception):
    """There is no micromamba, or its programs are of no use."""


def conda_environment(name: str, *packages: str) -> Path:
    """Makes it if need be, and returns its prefix."""
    if "MIXTRACE_EMULATED" in os.environ:
        raise Unavailable(f"micromamba would fetch {' '.join(packages)} for the host")
    prefix = TOOLS / name
    ready = prefix / ".ready"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests run in parallel.
        if not ready.exists():
            if not shutil.which("micromamba"):
                raise Unavailable(f"{' '.join(packages)} needs micromamba, which is missing")
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
            channel = ["--override-channels", "--channel", "conda-forge"]
            subprocess.run([*create, *channel, *packages], check=True)
            ready.touch()
    return prefix


def hdf5_1_14() -> Path:
    """Debian 12's HDF5 has no event sets."""
    return conda_environment("hdf5", "hdf5=1.14.6=mpi_mpich*")
