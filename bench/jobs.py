"""What an MPI job costs to record, and how reading one grows with its ranks."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.environment import MIXTRACE, WORKLOADS
from bench.measure import RunFailed, measure, peak_megabytes

FEW_RANKS, MANY_RANKS = 410, 4096
STEPS_OF_A_RANK = 200  # As bench/job/synthetic_job.cpp writes them.


def pic_on_two_ranks(scratch: Path, repeats: int) -> tuple[float, float]:
    """Seconds from launch to end, native and traced. Waiting ranks spin, so CPU time says less."""
    launcher, program = ["mpirun.openmpi", "-n", "2"], str(WORKLOADS / "pic-O0")
    record = [str(MIXTRACE), "record", "-d", "pic.data", "-P.", "-t", "1ms"]
    measure([*launcher, *record, program], scratch)
    natives, traced = [], []
    for _ in range(repeats):
        shutil.rmtree(scratch / "pic.data")
        natives.append(measure([*launcher, program], scratch))
        traced.append(measure([*launcher, *record, program], scratch))
        if traced[-1].stdout != natives[-1].stdout:
            raise RunFailed(f"pic printed\n{traced[-1].stdout}instead of\n{natives[-1].stdout}")
    return median(run.wall for run in natives), median(run.wall for run in traced)


@dataclass(frozen=True)
class Scale:
    few_seconds: float
    many_seconds: float
    many_megabytes: float


def report_at_scale(scratch: Path, repeats: int) -> Scale:
    commands: dict[int, list[str]] = {}
    for ranks in FEW_RANKS, MANY_RANKS:
        job = scratch / f"{ranks}.data"
        measure([WORKLOADS / "synthetic-job", job, str(ranks)], scratch)
        commands[ranks] = [str(MIXTRACE), "report", "-d", str(job)]
        table = measure(commands[ranks], scratch).stdout
        if not re.search(rf" {ranks * STEPS_OF_A_RANK}  step$", table, re.MULTILINE):
            raise RunFailed(f"report lost calls of {ranks} ranks\n{table}")
    rounds = [[measure(words, scratch).wall for words in commands.values()] for _ in range(repeats)]
    few, many = (median(times) for times in zip(*rounds, strict=True))
    return Scale(few, many, peak_megabytes(commands[MANY_RANKS], scratch))
