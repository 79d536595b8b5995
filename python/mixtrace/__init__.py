"""Annotates a program for mixtrace, and reads the traces that it records.

import mixtrace

with mixtrace.region("solve"):
    mixtrace.counter("residual", solve())

trace = mixtrace.open("uftrace.data")
slowest = trace.report()[0]
frame = trace.select(filter="solve", time_filter="1ms").calls().to_pandas()
"""

from ._annotations import (
    Region,
    begin,
    begin_step,
    counter,
    counter_add,
    end,
    is_traced,
    mark,
    memory_class,
    region,
    step,
    steps,
    tracing_off,
    tracing_on,
)
from ._rows import Call, Function, Node, Table
from ._stream import Error, TraceWarning
from ._trace import Trace, open

__all__ = [
    "Call",
    "Error",
    "Function",
    "Node",
    "Region",
    "Table",
    "Trace",
    "TraceWarning",
    "begin",
    "begin_step",
    "counter",
    "counter_add",
    "end",
    "is_traced",
    "mark",
    "memory_class",
    "open",
    "region",
    "step",
    "steps",
    "tracing_off",
    "tracing_on",
]
