"""What a call costs when its argument and its result are recorded."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench.measure import RunFailed, measure

CALLS = 2_000_000
# The function, its argument, and how replay shows the last call.
CASES = {
    "a number": ("long f(long n) { return n + 1; }", "-i", "f(-1) = 0;"),
    "a string": ("long f(const char* s) { return *s; }", '"text"', 'f("text") = 116;'),
}


def nanoseconds_per_call(
    tracers: Sequence[Path], case: str, scratch: Path, repeats: int
) -> list[float]:
    """CPU time of the program and its recorder, for each tracer."""
    function, argument, last_row = CASES[case]
    source, program, data = scratch / "values.c", scratch / "values", scratch / "values.data"
    source.write_text(
        f"{function}\nint main() {{ for (long i = {CALLS}; i > 0; i--) f({argument}); }}\n"
    )
    measure(["gcc", "-g", "-pg", source, "-o", program], scratch)
    times: list[list[float]] = [[] for _ in tracers]
    for _ in range(repeats):
        for tracer, results in zip(tracers, times, strict=True):
            shutil.rmtree(data, ignore_errors=True)
            record = [str(tracer), "record", "-a", "--no-sched", "-d", str(data), str(program)]
            results.append(measure(record, scratch).cpu)
            if len(results) > 1:
                continue
            shown = measure([tracer, "replay", "-f", "none", "-d", data], scratch).stdout
            if shown.count("  f(") != CALLS or last_row not in shown[-100:]:
                raise RunFailed(f"{tracer} lost calls or values\n{shown[-200:]}")
    return [median(results) / CALLS * 1e9 for results in times]
