"""A threaded MPI and Python job that runs for minutes, in which no memory may creep up."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.environment import MIXTRACE, SOURCE, WORKLOADS
from bench.measure import TIMEOUT_SECONDS, Command, RunFailed, measure, size_of
from bench.rows import expect_same

RANKS = 2
STEPS_A_SECOND = 25
LEAST_SECONDS = 20  # The job notes its memory once a second, and a tenth of the run needs two.
MOST_GROWTH = 1.2  # From the first tenth of the run to the last.
# Of private memory in the second half of the run. A slow leak is far below a fifth of the whole.
MOST_LATE_KILOBYTES = 512


@dataclass(frozen=True)
class Memory:
    """Of one process, in kilobytes."""

    process: str
    early: int
    late: int
    late_private_growth: int

    def is_flat(self) -> bool:
        return (
            self.late <= MOST_GROWTH * self.early
            and self.late_private_growth <= MOST_LATE_KILOBYTES
        )

    def __str__(self) -> str:
        return (
            f"{self.process} {self.early / 1024:.1f} to {self.late / 1024:.1f} MB "
            f"({self.late_private_growth:+} KB private in the second half)"
        )


def _memory_of(process: str, rank: int, work: Path) -> Memory:
    log = [json.loads(line)[process] for line in (work / f"memory.{rank}").read_text().splitlines()]

    def most(tenth: int, *fields: str) -> int:
        part = log[len(log) * (tenth - 1) // 10 : len(log) * tenth // 10]
        return max(sum(int(entry[field]) for field in fields) for entry in part)

    # Without the pages of files: the kernel may take those away at any time, and so hide growth.
    early, late = (most(tenth, "RssAnon", "RssShmem") for tenth in (1, 10))
    return Memory(f"{process} {rank}", early, late, most(10, "RssAnon") - most(5, "RssAnon"))


def _expect_every_step(data: Path, steps: int) -> None:
    report: Command = [MIXTRACE, "report", "--regions", "--format=json", "-d", data]
    counts = {row["name"]: row["count"] for row in json.loads(measure(report, data.parent).stdout)}
    if counts.get("step") != RANKS * steps:
        raise RunFailed(f"the trace has {counts.get('step')} of {RANKS * steps} steps")


def run_long_job(seconds: int, scratch: Path) -> str:
    """The untraced run does the same steps without the pauses between them."""
    work, data, steps = scratch / "work", scratch / "job.data", seconds * STEPS_A_SECOND
    record: Command = [MIXTRACE, "record", "-d", data, "-P.", "-t", "1ms"]
    script = SOURCE / "bench" / "long_job" / "control.py"
    runs = []
    for prefix, period in ([], 0), (record, 1000 // STEPS_A_SECOND):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        job: Command = [*prefix, WORKLOADS / "long-job", str(steps), str(period), script]
        launch: Command = ["mpirun.openmpi", "-n", str(RANKS), *job]
        runs.append(measure(launch, scratch, work, timeout=seconds + TIMEOUT_SECONDS))
    native, traced = runs
    if not native.stdout:
        raise RunFailed("the untraced run printed nothing to compare")
    expect_same(native, traced, "the job")
    _expect_every_step(data, steps)

    memories = [
        _memory_of(process, rank, work)
        for process in ("recorder", "program")
        for rank in range(RANKS)
    ]
    summary = f"{traced.wall:.0f} s, a trace of {size_of(data) / 2**20:.1f} MB"
    summary += "".join(f"\n        {memory}" for memory in memories)
    if not all(memory.is_flat() for memory in memories):
        raise RunFailed(
            f"{summary}\n        each may grow {MOST_GROWTH} times, and {MOST_LATE_KILOBYTES} KB"
        )
    return summary
