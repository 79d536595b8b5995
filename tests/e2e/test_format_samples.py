"""Traces in each released format open whole. The right answers are those of their programs."""

import json
import re
import shutil
import struct

import pytest

from bench.environment import SOURCE
from support import Trace

SAMPLES = SOURCE / "tests" / "samples"
FORMAT_1 = SAMPLES / "format-1"


@pytest.fixture(params=sorted(folder.name for folder in SAMPLES.glob("format-*")))
def job(box, request):
    return Trace(box, SAMPLES / request.param / "trace", None)


def table(trace, options, *keys):
    rows = json.loads(trace.view("report", f"{options} --format=json").stdout)
    return [tuple(row[key] for key in keys) for row in rows]


def record_types(path):
    """Those of a file that is nothing but records, as docs/data-format.md lays them out."""
    data, offset = path.read_bytes(), 0
    while data.startswith(b"\xf5\x4d\x58\x9d", offset):
        kind, head, body = struct.unpack_from("<HHI", data, offset + 8)
        offset += 20 + head + body
        yield kind


def test_every_version_up_to_the_current_one_has_a_sample_and_a_description(box, call_tree):
    first_line = (box.record("-P.", call_tree).directory / "info").read_text().partition("\n")[0]
    current = int(first_line.removeprefix("mixtrace-data "))
    for version in range(1, current + 1):
        info = SAMPLES / f"format-{version}" / "trace" / "rank-0" / "info"
        assert info.read_text().startswith(f"mixtrace-data {version}\n")
    assert f"## Format version {current}\n" in (SOURCE / "docs" / "data-format.md").read_text()


def test_every_type_of_record_is_in_a_sample():
    header = (SOURCE / "trace" / "native" / "format.h").read_text()
    defined = re.findall(r"= (\d+),", header.partition("enum class RecordType")[2])
    found = {kind for path in SAMPLES.glob("format-*/**/*.dat") for kind in record_types(path)}
    assert found >= set(map(int, defined)) != set()


def test_the_names_of_threads(box):
    trace = Trace(box, SAMPLES / "format-2" / "renamed", None)
    assert table(trace, "--task -s tid", "task") == [("boss",), ("own",), ("boss",), ("child",)]
    assert trace.view("replay", "-f task -F name_itself").stdout.split().count("app") == 2


def test_a_newer_version_is_refused(box):
    shutil.copytree(FORMAT_1 / "crashed", box.path / "uftrace.data")
    info = box.path / "uftrace.data" / "info"
    info.write_text(info.read_text().replace("mixtrace-data 1", "mixtrace-data 99"))
    result = box.mixtrace("report")
    assert (result.status, result.stdout) == (255, "")
    assert "format version 99" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        *["replay", "graph", "info", "dump", "dump --timing", "dump --html", "dump --chrome"],
        *[
            f"report --{topic}"
            for topic in ["ranks", "messages", "waits", "regions", "mem", "io", "async"]
        ],
    ],
)
def test_each_format_opens_without_a_warning(box, job, command):
    result = box.mixtrace(*command.split(), "-d", job.directory).ok()
    assert result.stdout
    assert "WARN" not in result.stderr


def test_each_format_keeps_calls_values_and_events(job):
    counts = job.all_counts()
    names = ["main", "exchange", "MPI_Isend", "helper", "weigh", "double"]
    assert [counts[name] for name in names] == [2, 6, 6, 2, 2, 2]
    assert counts["linux:schedule"] > 0
    replay = job.view("replay", "--rank 1 --srcline --no-sched").stdout
    for row in [
        'weigh("lid", RIGHT, 3) = 1.500000; /* job.c:10 */',
        "double(21) = 42; /* <string>:1 */",
        '/* linux:task-name (comm="helper") */',
        "/* diff:page-fault (major=+0 minor=+",
    ]:
        assert replay.count(row) == 1
    assert job.view("info", "--task").stdout.count("helper") == 2
    assert job.view("info").stdout.count("on node1, exited with code: 0") == 2
    cpus = job.view("report", "-F move_to_each_cpu -f cpu-list --format=csv").stdout
    assert "1,move_to_each_cpu" in cpus.splitlines()


def test_each_format_keeps_messages(job):
    assert table(job, "--messages", "from", "to", "count", "bytes") == [
        (0, 1, 3, 30),
        (1, 0, 3, 60),
    ]
    waits = table(job, "--waits", "rank", "caller", "kind", "cause_rank")
    assert (0, "exchange", "late_sender", 1) in waits


def test_each_format_keeps_annotations(job):
    assert set(table(job, "--regions", "name", "kind", "count", "line")) == {
        ("step", "step", 6, 67),
        ("exchange", "region", 6, 68),
        ("solved", "mark", 2, 73),
    }
    assert sorted(table(job, "--regions --by step", "step", "count")) == [(0, 2), (1, 2), (2, 2)]
    assert table(job, "--regions --by counter", "name", "min", "max") == [("energy", 0.5, 2.5)]


def test_each_format_keeps_each_tracker(job):
    blocks = table(job, "--mem --by path", "path", "allocations", "bytes", "leaked_bytes")
    assert ("main > keep_block", 2, 200_000, 200_000) in blocks
    classes = table(job, "--mem --by class", "rank", "class", "bytes")
    assert classes == [(0, "cache", 100_000), (1, "cache", 100_000)]
    written = table(job, "--io --by file", "file", "layer", "written_bytes")
    assert {("/srv/result", "mpiio", 1024), ("/srv/result", "posix", 1024)} <= set(written)
    operations = table(job, "--async --rank 0", "operation", "line", "status")
    assert operations == [("MPI_Irecv", 25, "succeeded"), ("MPI_Isend", 26, "succeeded")] * 3


def test_format_1_keeps_a_crash_and_a_gap(box):
    trace = Trace(box, FORMAT_1 / "crashed", None)
    assert trace.counts()["dive"] == 7
    info = trace.view("info").stdout
    assert "SIGSEGV (Segmentation fault) at address 0x40\n  #0  crash at mishaps.c:8" in info
    assert re.search(r"^# gap .*--max-stack", info, re.M)


def test_format_1_keeps_the_open_calls_of_a_killed_recorder(box):
    replay = Trace(box, FORMAT_1 / "cut-short", None).view("replay")
    assert "[2] sleep\n[1] hang\n[0] main\n" in replay.stdout
    assert "the recorder did not finish" in replay.stderr


def test_format_1_keeps_samples_and_an_estimated_start(box):
    trace = Trace(box, FORMAT_1 / "sampled", None)
    assert table(trace, "--lines", "function", "file", "line")[:2] == [
        ("relax", "sampled.c", 5),
        ("step", "sampled.c", 10),
    ]
    assert {("main", 1), ("step", 1), ("relax", 0)} <= set(table(trace, "", "function", "calls"))
    replay = trace.view("replay")
    assert replay.stdout.count("step(); /* estimated start */") == 1
    assert "WARN" not in replay.stderr
