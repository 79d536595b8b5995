"""Runs a command and measures it."""

import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.environment import private_environment

Command = Sequence[str | Path]
TIMEOUT_SECONDS = 400


class RunFailed(Exception):
    """A command failed, hung or gave a wrong result."""


@dataclass(frozen=True)
class Run:
    stdout: str
    cpu: float  # Seconds of user and system time, in the whole process tree.
    wall: float


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Command, scratch: Path, directory: Path | None = None) -> Run:
    """Runs `command` in `directory`, or else in `scratch`. It must succeed."""
    environment = private_environment(scratch)
    cpu, wall = _cpu_of_children(), time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=directory or scratch,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="backslashreplace",
        start_new_session=True,
    ) as process:
        name = " ".join(map(str, command))
        try:
            stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise RunFailed(f"{name} did not end in {TIMEOUT_SECONDS} s") from None
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode != 0:
        raise RunFailed(f"{name} ended with status {process.returncode}\n{stderr[-2000:]}")
    return Run(stdout, _cpu_of_children() - cpu, time.perf_counter() - wall)


def peak_megabytes(command: Command, scratch: Path) -> float:
    """Of its largest process. A child of ours would start with our own peak, so `time` runs it."""
    file = scratch / "peak"
    measure(["/usr/bin/time", "--format=%M", "--output", file, *command], scratch)
    return int(file.read_text()) / 1024


def size_of(directory: Path) -> int:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file())


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
