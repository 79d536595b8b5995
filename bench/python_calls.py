"""What a Python call costs under mixtrace and under VizTracer, and what that does to shares."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.conda import conda_environment
from bench.environment import MIXTRACE
from bench.measure import Command, RunFailed, measure
from bench.rows import Row, Tracer

CALLS = 3_000_000

# VizTracer is started by the script and saves nothing, so only its tracing counts. Its buffer has
# room for every call.
SCRIPT = """
import os, sys, time

def empty():
    pass

def loop(count):
    for _ in range(count):
        empty()

count = int(sys.argv[1])
if sys.argv[2:] == ["viztracer"]:
    from viztracer import VizTracer

    tracer = VizTracer(tracer_entries=count + 1000, verbose=0)
    tracer.start()
start = time.process_time()
loop(count)
print(time.process_time() - start, flush=True)
os._exit(0)
"""


@dataclass(frozen=True)
class Added:
    """Nanoseconds of CPU that tracing adds to a call."""

    ours: float  # In the program and in the recorder.
    viztracer: float


def added_per_call(scratch: Path, repeats: int) -> Added:
    """Raises Unavailable without micromamba."""
    python = conda_environment("viztracer", "python=3.11", "viztracer=0.17.1") / "bin" / "python"
    script, data = scratch / "empty_calls.py", scratch / "python.data"
    script.write_text(SCRIPT)
    recorder: Command = [MIXTRACE, "record", "-d", data]

    def in_loop(*mode: str) -> float:
        return float(measure([python, script, str(CALLS), *mode], scratch).stdout)

    def recorded() -> float:
        """The recorder is another process, so this is all CPU time less that of an empty run."""
        idle = measure([*recorder, python, script, "0"], scratch).cpu
        return measure([*recorder, python, script, str(CALLS)], scratch).cpu - idle

    recorded()
    rounds = [(in_loop(), recorded(), in_loop("viztracer")) for _ in range(repeats)]
    report = measure([MIXTRACE, "report", "-d", data], scratch).stdout
    if not re.search(rf" {CALLS}  empty$", report, re.MULTILINE):
        raise RunFailed(f"mixtrace lost calls of empty\n{report}")
    native, ours, viztracer = (median(times) / CALLS * 1e9 for times in zip(*rounds, strict=True))
    return Added(ours - native, viztracer - native)


# Each turn of a loop is far below the threshold, so its share is told by samples alone.
LOOPS = """
import json, time

def tiny(i):
    return i

def plain(table):
    total = 0
    for i in range(1000):
        total += i if i > 3 else 3
        total ^= i & 7

def built_in(table):
    total = 0
    for i in range(1000):
        total += table.get(i, 3)

def function(table):
    total = 0
    for i in range(1000):
        total += tiny(i)

spent = {plain: 0, built_in: 0, function: 0}
for _ in range(15_000):
    for loop in spent:
        start = time.thread_time()
        loop({1: 2})
        spent[loop] += time.thread_time() - start
print(json.dumps({loop.__name__: seconds for loop, seconds in spent.items()}))
"""


def _percent(times: dict[str, float]) -> dict[str, float]:
    return {name: 100 * time / sum(times.values()) for name, time in times.items()}


def share_rows(ours: Tracer) -> list[Row]:
    """Loops with and without calls, against their own timers in an untraced run."""
    script = ours.data.parent / "loops.py"
    script.write_text(LOOPS)
    command: Command = ["/usr/bin/python3", script]
    untraced = _percent(json.loads(measure(command, script.parent).stdout))
    traced = _percent(json.loads(ours.record(["-t", "1ms"], command).stdout))
    rows = {row["function"]: row for row in json.loads(ours.report("--format=json").stdout)}
    reported = _percent({name: rows[name]["sampled_ns"] for name in untraced})

    def row(measured: str, shares: dict[str, float]) -> Row:
        error = max(abs(shares[name] - share) for name, share in untraced.items())
        detail = ", ".join(
            f"{name} {shares[name]:.0f}% for {untraced[name]:.0f}%" for name in shares
        )
        return Row(f"Python loops, {measured}: points off", error, "-", detail, decimals=1)

    return [row("sampled shares", reported), row("shares by the clock", traced)]
