"""Runs a command and measures it."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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


@contextmanager
def _started(
    command: Command, scratch: Path, directory: Path, timeout: int = TIMEOUT_SECONDS
) -> Iterator[Callable[[], Run]]:
    """Gives a function that waits for the command, which is killed if it outlasts the block."""
    name, environment = " ".join(map(str, command)), private_environment(scratch)
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="backslashreplace",
        start_new_session=True,
    ) as process:

        def finish() -> Run:
            cpu = _cpu_of_children()  # A child's time is added when it is waited for.
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                raise RunFailed(f"{name} did not end in {timeout} s") from None
            if process.returncode != 0:
                raise RunFailed(f"{name} ended with status {process.returncode}\n{stderr[-2000:]}")
            return Run(stdout, _cpu_of_children() - cpu, time.perf_counter() - start)

        try:
            yield finish
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def measure(
    command: Command, scratch: Path, directory: Path | None = None, timeout: int = TIMEOUT_SECONDS
) -> Run:
    """Runs `command` in `directory`, or else in `scratch`. It must succeed."""
    with _started(command, scratch, directory or scratch, timeout) as finish:
        return finish()


def measure_on_one_core(commands: Sequence[Command], scratch: Path) -> list[Run]:
    """Starts them at once, each in an empty directory. Their wall times mean nothing."""
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    with ExitStack() as stack:
        finishers = []
        for command in commands:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
            finishers.append(stack.enter_context(_started([*pinned, *command], scratch, directory)))
        runs = [finish() for finish in finishers]
    return runs


def measure_with_peak(command: Command, scratch: Path) -> tuple[Run, float]:
    """With the megabytes of its largest process.

    A child of ours would start with our own peak, so `time` runs it.
    """
    file = scratch / "peak"
    run = measure(["/usr/bin/time", "--format=%M", "--output", file, *command], scratch)
    return run, int(file.read_text()) / 1024


def peak_megabytes(command: Command, scratch: Path) -> float:
    return measure_with_peak(command, scratch)[1]


def size_of(directory: Path) -> int:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file())


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
