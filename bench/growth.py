"""What ten times the size costs: calls, libraries, idle time, call paths and steps."""

import shutil
from collections.abc import Callable
from statistics import median

from bench.environment import WORKLOADS
from bench.measure import Command, RunFailed, measure, measure_with_peak, size_of
from bench.rows import Row, Tracer

MOST_TIME, MOST_MEMORY = 11, 1.2
UNITS = {"CPU": "s", "peak memory": "MB", "size": "KB"}

# By what is measured, which is a key of UNITS, and of what.
Figures = dict[tuple[str, str], float]


def _rows(what: str, size: int, repeats: int, figures: Callable[[int], Figures]) -> list[Row]:
    rounds = [(figures(size), figures(10 * size)) for _ in range(repeats)]
    rows = []
    for kind, subject in rounds[0][0]:
        few, many = (
            median(run[kind, subject] for run in runs) for runs in zip(*rounds, strict=True)
        )
        name = f"ten times the {what}: {kind} of {subject}"
        detail = f"{many:.2f}, {few:.2f} {UNITS[kind]}"
        rows.append(Row(name, many / few, "-", detail, MOST_TIME if kind == "CPU" else MOST_MEMORY))
    return rows


def _cost(ours: Tracer, name: str, *arguments: str, prints: str = "") -> Figures:
    """Of the command `name`, whose output must hold `prints`."""
    command: Command = [ours.program, *name.split(), "-d", ours.data, *arguments]
    run, megabytes = measure_with_peak(command, ours.data.parent)
    if prints not in run.stdout:
        raise RunFailed(f"{name} did not print '{prints}'\n{run.stdout[:2000]}")
    return {("CPU", name): run.cpu, ("peak memory", name): megabytes}


def _cost_of_record(ours: Tracer, *arguments: str, prints: str = "") -> Figures:
    shutil.rmtree(ours.data, ignore_errors=True)
    return _cost(ours, "record", "-P.", *arguments, prints=prints)


def call_rows(ours: Tracer, repeats: int) -> list[Row]:
    def figures(count: int) -> Figures:
        record = _cost_of_record(ours, str(WORKLOADS / "calls"), str(count // 3))
        return record | _cost(ours, "report")

    return _rows("calls", 12_000_000, repeats, figures)


def library_rows(ours: Tracer, repeats: int) -> list[Row]:
    """The program itself grows with its libraries, so the untraced run is there to compare."""
    scratch, few, program = ours.data.parent, 320, str(WORKLOADS / "libraries")
    (scratch / "one.c").write_text("int one(void) { return 1; }\n")
    measure(["gcc", "-shared", "-fPIC", "one.c", "-o", "lib0.so"], scratch)
    for number in range(1, 10 * few + 1):
        shutil.copyfile(scratch / "lib0.so", scratch / f"lib{number}.so")

    def traced(count: int) -> Figures:
        return _cost_of_record(ours, "-t", "1ms", program, str(count), prints=f"{count}\n")

    def untraced(count: int) -> Figures:
        run, megabytes = measure_with_peak([program, str(count)], scratch)
        return {("CPU", "record"): run.cpu, ("peak memory", "record"): megabytes}

    traced(few)
    return [
        Row(row.measure, row.value, "-", f"{row.detail}; untraced {bare.detail}", row.at_most)
        for row, bare in zip(
            _rows("libraries", few, repeats, traced),
            _rows("libraries", few, repeats, untraced),
            strict=True,
        )
    ]


def idle_rows(ours: Tracer, _repeats: int) -> list[Row]:
    """Once, since it waits for the clock."""

    def figures(seconds: int) -> Figures:
        record = _cost_of_record(ours, "-t", "1ms", str(WORKLOADS / "idle"), str(seconds))
        return record | {("size", "the trace"): size_of(ours.data) / 1024}

    return _rows("idle time", 1, 1, figures)


def _reading_rows(
    what: str, size: int, ours: Tracer, repeats: int, read: Callable[[Tracer, int], Figures]
) -> list[Row]:
    """`what` is also the program, which is recorded once for each size."""
    traces = {
        count: Tracer(ours.program, ours.data.with_name(f"{what}-{count}.data"))
        for count in (size, 10 * size)
    }
    for count, trace in traces.items():
        trace.record(["-P."], [WORKLOADS / what, str(count)])
    return _rows(what, size, repeats, lambda count: read(traces[count], count))


def path_rows(ours: Tracer, repeats: int) -> list[Row]:
    def read(trace: Tracer, _count: int) -> Figures:
        return _cost(trace, "dump --html", prints='"flames"')

    return _reading_rows("paths", 500_000, ours, repeats, read)


def step_rows(ours: Tracer, repeats: int) -> list[Row]:
    def read(trace: Tracer, count: int) -> Figures:
        return _cost(trace, "report --regions", prints=f"and {count - 5:,} more rows")

    return _reading_rows("steps", 100_000, ours, repeats, read)


PARTS = {
    "growth/many-calls": call_rows,
    "growth/libraries": library_rows,
    "growth/idle": idle_rows,
    "growth/paths": path_rows,
    "growth/steps": step_rows,
}
