"""What --track=mem costs on dense, against heaptrack."""

import json
import re
import shutil
from statistics import median

from bench.environment import WORKLOADS
from bench.measure import Command, Run, RunFailed, measure
from bench.rows import Row, Tracer, expect_same

OPTIONS = ["-P.", "-t", "1ms", "--track=mem"]


def _heaptrack(ours: Tracer, command: Command) -> Run:
    """Its script waits for the processes that interpret and compress, so their time counts."""
    scratch = ours.data.parent
    # With a display it would go on to open its viewer, if that is installed.
    words: Command = ["env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", "heaptrack"]
    return measure([*words, "-o", scratch / "heaptrack", *command], scratch)


def _check_counts(ours: Tracer) -> int:
    """Both must have seen the same allocations, but for the few at start-up."""
    (totals,) = json.loads(ours.report("--mem", "--by", "rank", "--format=json").stdout)
    file = next(ours.data.parent.glob("heaptrack.*"))
    summary = measure(["heaptrack_print", file], ours.data.parent).stdout
    found = re.search(r"^calls to allocation functions: (\d+)", summary, re.MULTILINE)
    count: int = totals["allocations"]
    if not found or abs(int(found[1]) - count) > 10:
        raise RunFailed(f"mixtrace saw {count} allocations, but heaptrack says\n{summary[-500:]}")
    return count


def _row(ours: Tracer, workload: str, repeats: int) -> Row:
    name = f"{workload}, {' '.join(OPTIONS)}: CPU over heaptrack's"
    if not shutil.which("heaptrack"):
        return Row(name, None, "-", "heaptrack is not installed", at_most=1)
    command = [WORKLOADS / workload]
    ours.record(OPTIONS, command)
    rounds = []
    for _ in range(repeats):
        native = measure(command, ours.data.parent)
        alone = ours.record(["--no-libcall", "--track=mem"], command)
        traced = ours.record(OPTIONS, command)
        expect_same(native, traced, workload)
        rounds.append([run.cpu for run in (native, alone, traced, _heaptrack(ours, command))])
    native_cpu, alone_cpu, cpu, theirs = (median(column) for column in zip(*rounds, strict=True))
    detail = (
        f"{cpu:.3f} s, without calls {alone_cpu:.3f} s, heaptrack {theirs:.3f} s, "
        f"native {native_cpu:.3f} s; {_check_counts(ours):,} allocations"
    )
    return Row(name, cpu / theirs, "1", detail, at_most=1)


def rows(ours: Tracer, repeats: int) -> list[Row]:
    return [_row(ours, workload, repeats) for workload in ("dense-O0", "dense-O2")]
