"""How near the limits we come: the clock, start-up, threads, long traces and their analysis."""

import re
import shutil
from collections.abc import Callable, Sequence
from statistics import median

from bench.environment import WORKLOADS
from bench.measure import Command, Run, RunFailed, measure, size_of
from bench.regions import region_rows
from bench.rows import Row, Tracer
from bench.scheduler import scheduler_rows

CALLS = 12_000_000
BILLION = 1_000_000_000


def _calls(count: int) -> Command:
    return [WORKLOADS / "calls", str(count // 3)]


def _medians(repeats: int, *measures: Callable[[], float]) -> list[float]:
    rounds = [[figure() for figure in measures] for _ in range(repeats)]
    return [median(column) for column in zip(*rounds, strict=True)]


def _median_run(runs: Sequence[Run]) -> Run:
    return Run("", median(run.cpu for run in runs), median(run.wall for run in runs))


def _times(run: Run) -> str:
    return f"{run.wall:.3f} s, CPU {run.cpu:.3f} s"


def _over_peer(name: str, ours: float, theirs: float | None, at_most: float) -> Row:
    detail = f"{ours * 1e3:.1f} ms" + (f", peer {theirs * 1e3:.1f} ms" if theirs else "")
    return Row(name, ours / theirs if theirs else None, "1" if theirs else "-", detail, at_most)


def clock_rows(ours: Tracer, _peer: Tracer | None, repeats: int) -> list[Row]:
    scratch, count = ours.data.parent, 5 * CALLS
    reading, native, traced = _medians(
        repeats,
        lambda: float(measure([WORKLOADS / "bare-clock"], scratch).stdout),
        lambda: measure(_calls(count), scratch).wall,
        lambda: ours.record(["-P."], _calls(count)).wall,
    )
    added = (traced - native) / count * 1e9
    name = "calls, -P.: added wall time over two clock readings"
    return [Row(name, added / (2 * reading), "-", f"{added:.1f} ns, {2 * reading:.1f} ns", 1.6)]


def start_rows(ours: Tracer, peer: Tracer | None, repeats: int) -> list[Row]:
    def start(tracer: Tracer, program: str) -> Run:
        return tracer.record(["-P.", "-t", "1ms"], [WORKLOADS / program])

    def cold() -> float:
        shutil.rmtree(ours.data.parent / "cache", ignore_errors=True)
        return start(ours, "many").cpu

    empty, first, again = _medians(
        3 * repeats, lambda: start(ours, "empty").wall, cold, lambda: start(ours, "many").cpu
    )
    theirs: Sequence[float | None] = (None, None)
    if peer:
        other = peer  # mypy forgets inside a lambda that it is not None.
        theirs = _medians(
            3 * repeats, lambda: start(other, "empty").wall, lambda: start(other, "many").cpu
        )
    return [
        _over_peer("empty program: wall time over the peer's", empty, theirs[0], 1),
        _over_peer("50,000 functions, cold: CPU over the peer's", first, theirs[1], 1),
        _over_peer("50,000 functions, warm: CPU over the peer's", again, theirs[1], 0.25),
    ]


def thread_rows(ours: Tracer, _peer: Tracer | None, repeats: int) -> list[Row]:
    count = 5 * CALLS

    def cost(threads: int) -> Callable[[], float]:
        command: Command = [WORKLOADS / "threads", str(threads), str(count)]
        return lambda: ours.record(["-P."], command).cpu / count * 1e9

    one, *more = _medians(repeats, cost(1), cost(2), cost(64))
    return [
        Row(f"{threads} threads: CPU a call over 1", ns / one, "-", f"{ns:.1f}, {one:.1f} ns", 1.2)
        for threads, ns in zip((2, 64), more, strict=True)
    ]


def _call_count(tracer: Tracer) -> int:
    return sum(
        map(int, re.findall(r"^ *(\d+)  ", tracer.report("-f", "call").stdout, re.MULTILINE))
    )


def analysis_rows(ours: Tracer, peer: Tracer | None, repeats: int) -> list[Row]:
    """On the same calls, so without the Python ones, which the peer does not see."""
    pic: Command = [
        WORKLOADS / "pic-O2",
        "dt=0.1",
    ]  # uftrace can hang on the exception that this avoids.
    ours.record(["-P.", "--no-python"], pic)
    count = _call_count(ours)
    size = size_of(ours.data) / count
    rows = [
        Row("trace of pic-O2: bytes a call", size, "32" if peer else "-", f"{count:,} calls", 3)
    ]
    if peer:
        peer.record(["-P."], pic)
    for command, factor in ("report", 25), ("graph", 25), ("replay", 8):
        run = _median_run([ours.write_to_file(command) for _ in range(repeats)])
        theirs = peer.write_to_file(command) if peer else None
        rows.append(
            Row(
                f"{command} on it, to a file: times faster than the peer",
                theirs.wall / run.wall if theirs else None,
                "1" if theirs else "-",
                _times(run) + (f"; peer {_times(theirs)}" if theirs else ""),
                at_least=factor,
            )
        )
    return rows


def seek_rows(ours: Tracer, _peer: Tracer | None, repeats: int) -> list[Row]:
    middle = int(ours.record(["-P."], _calls(BILLION)).wall * 500)
    for start in range(middle, middle + 100):  # The program may have been off the CPU for some.
        command: Command = [ours.program, "replay", "-d", ours.data, f"-r{start}ms~{start + 1}ms"]
        if measure(command, ours.data.parent).stdout.count("leaf") > 1000:
            break
    else:
        raise RunFailed("replay -r finds no calls in the middle of the trace")
    replay = _median_run([measure(command, ours.data.parent) for _ in range(repeats)])
    report = ours.report()
    name = "replay -r of 1 ms in a billion calls: % of report's CPU"
    return [Row(name, 100 * replay.cpu / report.cpu, "-", f"{_times(replay)}; {_times(report)}", 1)]


PARTS = {
    "clock": clock_rows,
    "start": start_rows,
    "threads": thread_rows,
    "scheduler": scheduler_rows,
    "regions": region_rows,
    "analysis": analysis_rows,
    "seek": seek_rows,
}
