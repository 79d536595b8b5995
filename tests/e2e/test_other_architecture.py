"""A trace opens on any architecture. Each folder in arch/ has one, with what it showed there.

They are of tests/programs/portable.c, built with `gcc -g -O0 -pthread` and recorded with OPTIONS.
"""

import struct

import pytest

from bench.environment import SOURCE
from support import Trace
from value_rows import rows

OPTIONS = "-P. -U 'main|^__' -a --no-sched -N 'pthread_.*'"
MACHINES = ["aarch64", "x86_64"]
FLOAT_PAIRS = [struct.pack("2f", *pair).hex(" ") for pair in [(1, 2), (2, 1)]]


@pytest.mark.parametrize("machine", MACHINES)
def test_a_trace_reads_as_it_did_where_it_was_made(box, machine):
    folder = SOURCE / "arch" / machine / "testing"
    trace = Trace(box, folder / "trace", None)
    for command in "replay", "report":
        shown = trace.view(command)
        assert (shown.stdout, shown.stderr) == ((folder / f"{command}.txt").read_text(), "")
    assert f"( {machine} " in trace.view("info").stdout
    dumped = trace.view("dump").stdout
    assert all(pair in dumped for pair in FLOAT_PAIRS)


def test_every_architecture_records_the_same_values(box):
    here = rows(box.transparent(OPTIONS, box.compile("portable.c", "-g -O0 -pthread")))
    for machine in MACHINES:
        assert rows(Trace(box, SOURCE / "arch" / machine / "testing" / "trace", None)) == here
