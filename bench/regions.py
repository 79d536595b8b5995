"""What an annotation costs: untraced, summed under -t, and stored."""

import json
from statistics import median

from bench.environment import SOURCE
from bench.measure import RunFailed, measure
from bench.rows import Row, Tracer

ENTRIES = 1_000_000
PROGRAM = f"""
#include "mixtrace.h"
__attribute__((noipa)) void work(void) {{ MIXTRACE_REGION("work"); }}
int main(void) {{ for (long i = 0; i < {ENTRIES}; i++) work(); }}
"""


def region_rows(ours: Tracer, _peer: Tracer | None, repeats: int) -> list[Row]:
    """CPU time of the program and its recorder, against the same run without the annotation."""
    scratch = ours.data.parent
    source, annotated, bare = scratch / "regions.c", scratch / "annotated", scratch / "bare"
    source.write_text(PROGRAM)
    for program, flag in (annotated, "-UMIXTRACE_DISABLE"), (bare, "-DMIXTRACE_DISABLE"):
        flags = ["-O2", "-fpatchable-function-entry=5", f"-I{SOURCE / 'include'}", flag]
        measure(["gcc", *flags, source, "-o", program], scratch)

    def added_cost(options: list[str]) -> float:
        before = ours.record(options, [bare]).cpu
        after = ours.record(options, [annotated]).cpu
        (row,) = json.loads(ours.report("--regions", "--format=json").stdout)
        if row["count"] != ENTRIES:
            raise RunFailed(f"{row['count']} of {ENTRIES} regions were counted")
        return (after - before) / ENTRIES * 1e9

    summed = median(added_cost(["-P.", "-t", "1ms"]) for _ in range(repeats))
    stored = median(added_cost(["-P."]) for _ in range(repeats))
    untraced = median(measure([annotated], scratch).cpu for _ in range(repeats)) / ENTRIES * 1e9
    detail = f"{summed:.0f} ns summed, {stored:.0f} ns stored; untraced, {untraced:.1f} ns a call"
    return [Row("regions, stored over summed under -t: CPU", stored / summed, "-", detail)]
