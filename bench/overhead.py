"""What `-t 1ms` costs, to within a percent or so.

A machine's speed drifts by far more than that between one run and the next. So the runs that are
compared start at the same moment and share one core, and their CPU times are compared.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import lammps
from bench.environment import WORKLOADS
from bench.measure import Command, RunFailed, measure, measure_on_one_core, progress, size_of
from bench.rows import Row, Tracer, expect_same

TICK_MICROSECONDS = 500
SHORT_RUN_REPEATS = 5


@dataclass(frozen=True)
class Choices:
    seconds: float  # About the CPU time of an untraced run.
    repeats: int | None  # None is one for a long run, and SHORT_RUN_REPEATS for a short one.
    yardsticks: bool


@dataclass(frozen=True)
class Workload:
    name: str
    words: Command  # With {} for its steps.
    steps_per_second: float | None  # On the machine of docs/performance.md. None if it is fixed.
    limit: float = 1.08
    pattern: str = "."
    tick_microseconds: int = TICK_MICROSECONDS  # Of the yardsticks.

    def command(self, seconds: float) -> Command:
        steps = max(1, round(seconds * (self.steps_per_second or 0)))
        return [word.format(steps) if isinstance(word, str) else word for word in self.words]

    def options(self) -> list[str]:
        return ["-P", self.pattern, "-t", "1ms"]


PIC = [
    Workload("pic-O0", [WORKLOADS / "pic-O0", "steps={}"], 22),
    Workload("pic-O2", [WORKLOADS / "pic-O2", "steps={}"], 100),
]
ALL = [
    *PIC,
    Workload("grid-O0", [WORKLOADS / "grid-O0", "{}"], 44),
    Workload("dense-O0", [WORKLOADS / "dense-O0", "{}"], 13),
    Workload("dense-O2", [WORKLOADS / "dense-O2", "{}"], 128),
    Workload("lammps", [*lammps.melt(10, "{}"), "-screen", "none"], 375, pattern=".@*"),
    # Where nothing rests, our period grows with the run. This is its mean over ten seconds.
    Workload("few-calls", [WORKLOADS / "cg", "{}"], 11, limit=1.02, tick_microseconds=3000),
    Workload("pic-40-steps", [WORKLOADS / "pic-O2"], None, limit=1.25),
]


def _yardsticks(workload: Workload, scratch: Path) -> dict[str, Command]:
    """What goes before the command, for each that works here."""
    nanoseconds = str(workload.tick_microseconds * 1000)
    timer = WORKLOADS / "libbare-timer.so"
    prefixes: dict[str, Command] = {
        "timer": ["env", f"LD_PRELOAD={timer}", f"BARE_TIMER_NANOS={nanoseconds}"],
        "perf": [
            *("env", "perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache"),
            *("--output", "perf.data"),
            *("--event", "task-clock", "--count", nanoseconds, "--call-graph", "dwarf", "--"),
        ],
    }
    for name, prefix in list(prefixes.items()):
        try:
            measure([*prefix, "true"], scratch)
        except RunFailed as failure:
            progress(f"the yardstick {name} is left out: {failure}")
            del prefixes[name]
    return prefixes


def overhead_row(workload: Workload, ours: Tracer, choices: Choices) -> Row:
    scratch = ours.data.parent
    prefixes: dict[str, Command] = {
        "native": [],
        "mixtrace": [ours.program, "record", "-d", ours.data, *workload.options()],
        **(_yardsticks(workload, scratch) if choices.yardsticks else {}),
    }
    ours.record(workload.options(), workload.command(0))  # Warms the caches.
    command = workload.command(choices.seconds)
    rounds = []
    for _ in range(choices.repeats or (1 if workload.steps_per_second else SHORT_RUN_REPEATS)):
        shutil.rmtree(ours.data)
        runs = measure_on_one_core([[*prefix, *command] for prefix in prefixes.values()], scratch)
        for name, run in zip(prefixes, runs, strict=True):
            expect_same(runs[0], run, f"{workload.name} under {name}")
        rounds.append(dict(zip(prefixes, runs, strict=True)))

    ratios = {name: [runs[name].cpu / runs["native"].cpu for runs in rounds] for name in prefixes}
    detail = f"native {median(runs['native'].cpu for runs in rounds):.2f} s"
    if len(rounds) > 1:
        detail += f", from {min(ratios['mixtrace']):.3f} to {max(ratios['mixtrace']):.3f}"
    yardsticks = [f"{name} {median(ratios[name]):.3f}" for name in list(prefixes)[2:]]
    if yardsticks:
        detail += f", yardsticks tick each {workload.tick_microseconds} us"
    return Row(
        f"{workload.name}, {' '.join(workload.options())}: CPU over native",
        median(ratios["mixtrace"]),
        ", ".join(yardsticks) or "-",
        detail,
        at_most=workload.limit,
        decimals=3,
    )


def trace_size_row(workload: Workload, ours: Tracer, choices: Choices) -> Row:
    """These runs go one at a time, since each wait for a shared core would add a slow call."""
    command = workload.command(choices.seconds)
    ours.record(workload.options(), workload.command(0))
    ours.record([*workload.options(), "--no-samples"], command)
    without = size_of(ours.data)
    seconds = ours.record(workload.options(), command).cpu
    sampled = size_of(ours.data)
    return Row(
        f"trace of {workload.name}: KB over --no-samples, a second of CPU",
        (sampled - without) / 1000 / seconds,
        "-",
        f"{sampled / 1000:,.0f} KB and {without / 1000:,.0f} KB, for {seconds:.1f} s",
        at_most=50,
    )
