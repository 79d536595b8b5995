"""A killed recorder, a full disk and --max-size."""

import os
import resource
import signal

import pytest

from bench.measure import size_of
from support import Trace, await_condition

# Its calls do not compress away. With an argument it pauses between its two halves.
BUSY = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void heads(void) {}
void tails(void) {}
void toss(int count) { while (count-- > 0) (rand() % 2 ? heads : tails)(); }
void first(void) { usleep(2000); }
void last(void) {}
void await_file(const char* name) { while (access(name, F_OK) != 0) usleep(10000); }
int main(int argc, char** argv) {
  first();
  if (argc > 1) await_file(argv[1]);
  toss(3000000);
  last();
  puts("done");
}
"""
OWN = "-P. --no-libcall"


@pytest.fixture
def busy(box):
    return box.compile(BUSY)


@pytest.mark.parametrize("options", ["", "-t 1ms"])
def test_the_program_outlives_a_killed_recorder(box, busy, options):
    record = box.start(box.tracer, "record", *f"{OWN} {options}".split(), busy, "go")
    await_condition(lambda: "await_file" in box.mixtrace("replay").stdout, "a checkpoint")
    os.kill(record.pid, signal.SIGKILL)
    trace = Trace(box, box.path / "uftrace.data", record.wait())
    (box.path / "go").touch()
    await_condition(lambda: record.output() == "done\n", "the program's end")
    assert trace.tree() == "main{first await_file}"
    assert "recorder" in trace.view("report").stderr


def test_max_size_keeps_the_newest_events(box, busy):
    trace = box.transparent(f"{OWN} --max-size 512K", busy)
    assert size_of(trace.directory) <= 512 * 1024
    counts = trace.counts()
    assert counts["last"] == 1 and counts["first"] == 0 and counts["heads"] > 10000
    assert [call.stack() for call in trace.calls("-D2") if call.name == "last"] == [
        ["main", "last"]
    ]
    assert "--max-size" in trace.view("report").stderr


def expect_a_marked_end(trace):
    assert trace.run.status == 0 and trace.run.stdout == "done\n"
    assert "WARN: " in trace.run.stderr
    counts = trace.counts()
    assert counts["first"] == 1 and counts["last"] == 0
    assert "stopped" in trace.view("report").stderr


def test_a_limit_on_file_size_only_ends_the_trace(box, busy):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    expect_a_marked_end(box.record(OWN, busy, preexec_fn=limit))


def test_recording_stops_before_the_disk_is_full(box, busy):
    (box.path / "disk").mkdir()
    isolated = ["unshare", "--mount", "--map-root-user", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=600k none disk"
    if box.run(*isolated, mount).status != 0:
        pytest.skip("this machine allows no mount namespace")
    script = f"""{mount}; {box.tracer} record -d disk/data {OWN} {busy}
        cp -r disk/data .; echo the program has room >disk/result"""
    expect_a_marked_end(Trace(box, box.path / "data", box.run(*isolated, script)))
