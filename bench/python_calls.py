"""What a Python call costs under mixtrace and under VizTracer, on one interpreter."""

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.conda import conda_environment
from bench.environment import MIXTRACE
from bench.measure import Command, RunFailed, measure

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
