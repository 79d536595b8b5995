"""Annotates a program for mixtrace, and reads the traces that it records.

import mixtrace

with mixtrace.region("solve"):
    mixtrace.counter("residual", solve())

trace = mixtrace.open("uftrace.data")
slowest = trace.report()[0]
frame = trace.select(filter="solve", time_filter="1ms").calls().to_pandas()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from ._rows import Call, Function, Node, Report, Table
    from ._stream import Error, TraceWarning
    from ._trace import Trace, open

# A program that only annotates itself should not pay for importing the reader.
_READER = {
    **dict.fromkeys(("Call", "Function", "Node", "Report", "Table"), "._rows"),
    **dict.fromkeys(("Error", "TraceWarning"), "._stream"),
    **dict.fromkeys(("Trace", "open"), "._trace"),
}

__all__ = [
    "Call",
    "Error",
    "Function",
    "Node",
    "Region",
    "Report",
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


def __getattr__(name: str) -> Any:
    if name not in _READER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_READER[name], __name__), name)


def __dir__() -> "list[str]":
    return sorted({*globals(), *_READER})
