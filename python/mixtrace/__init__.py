"""Reads the traces that mixtrace records.

import mixtrace

trace = mixtrace.open("uftrace.data")
slowest = trace.report()[0]
frame = trace.select(filter="solve", time_filter="1ms").calls().to_pandas()
"""

from ._rows import Call, Function, Node, Table
from ._stream import Error, TraceWarning
from ._trace import Trace, open

__all__ = ["Call", "Error", "Function", "Node", "Table", "Trace", "TraceWarning", "open"]
