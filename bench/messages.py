"""What the MPI probes add to a message between two ranks of one host."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench.environment import MIXTRACE, SOURCE
from bench.measure import RunFailed, measure

MESSAGES_EACH_WAY = 101 * 5000
# As a real job runs: a core for each rank, which spins while it waits.
_LAUNCHER = ["mpirun.openmpi", "-n", "2", "--bind-to", "core", "--mca", "mpi_yield_when_idle", "0"]


def ping_pong(scratch: Path, repeats: int) -> tuple[float, float, float]:
    """Microseconds a message: native, with the probes alone, and with library calls too."""
    program = scratch / "pingpong"
    measure(["mpicc.openmpi", "-O2", SOURCE / "bench/pingpong/pingpong.c", "-o", program], scratch)
    record = [str(MIXTRACE), "record", "--force", "-d", "pingpong.data"]
    tracers: list[Sequence[str]] = [[], [*record, "--no-libcall"], record]
    times: list[list[float]] = [[] for _ in tracers]
    for _ in range(repeats):
        for tracer, results in zip(tracers, times, strict=True):
            results.append(float(measure([*_LAUNCHER, *tracer, program], scratch).stdout) / 1000)
            if tracer:
                _expect_all_messages(scratch)
    return median(times[0]), median(times[1]), median(times[2])


def _expect_all_messages(scratch: Path) -> None:
    command = [str(MIXTRACE), "report", "-d", "pingpong.data", "--messages", "--format=csv"]
    table = measure(command, scratch).stdout
    if table.count(f",{MESSAGES_EACH_WAY},{8 * MESSAGES_EACH_WAY},0,0\n") != 2:
        raise RunFailed(f"the probes lost messages\n{table}")
