"""Kernel functions, in recordings that tests/kernel made under qemu."""

import random
import re
import shutil

import pytest

from bench.environment import SOURCE
from kernel_rows import SLEEP, kernel_calls, kernel_calls_in_uftrace, paths, report_rows
from support import Trace

SAMPLES = SOURCE / "tests" / "samples" / "kernel"


@pytest.fixture(params=["mixtrace", "uftrace"])
def sample(box, request):
    return Trace(box, SAMPLES / request.param, None)


@pytest.fixture
def copy(box):
    return Trace(box, shutil.copytree(SAMPLES / "uftrace", box.path / "copy"), None)


def test_kernel_functions_and_tracepoints_stand_under_write(sample):
    under_write = [path for path in paths(sample, "-F do_save") if "/write/" in path]
    assert any(path.endswith("/__x64_sys_write") for path in under_write)
    assert any(
        re.search(r"/syscalls:sys_enter_write \(fd: .*count: 0x0+1\)", path) for path in under_write
    )
    assert sample.view("replay").stderr == ""


def test_a_sleep_stands_under_its_system_call(sample):
    (path,) = (path for path in paths(sample, "-F do_sleep") if path.endswith(SLEEP))
    assert path.startswith("do_sleep/usleep/") and "/__x64_sys_clock_nanosleep/" in path
    row = report_rows(sample, "-F do_sleep -f total,on-cpu")["__x64_sys_clock_nanosleep"]
    assert row["total_ns"] - row["cpu_time_ns"] > 10_000_000


def test_those_outside_user_functions_show_on_request(sample):
    exit_call = "__x64_sys_exit_group"
    assert exit_call not in sample.all_counts()
    assert exit_call in sample.all_counts("--kernel-full")
    assert sample.all_counts("--kernel-full --kernel-skip-out") == sample.all_counts()


def test_kernel_only_leaves_out_the_program_and_the_scheduler(sample):
    rows = sample.view("replay", "--kernel-only -f module").stdout.partition("\n\n")[0]
    assert {row.split()[0] for row in rows.splitlines()[1:]} == {"[kernel]", "[event]"}
    assert "syscalls:sys_enter_write" in rows and "linux:" not in rows


def test_filters_reach_kernel_functions(sample):
    assert sample.all_counts("-F __x64_sys_write@kernel -D 1") == {"__x64_sys_write": 2}
    assert sample.tree("-F do_save -N .@k") == "do_save{open write}"


@pytest.mark.parametrize("options", ["--chrome", "--flame-graph --sample-time=1us", "--speedscope"])
def test_exports_have_them(sample, options):
    assert "__x64_sys_write" in sample.view("dump", options).stdout


def test_uftraces_recording_replays_as_in_uftrace(copy):
    options = "-F do_save -f duration"
    theirs = copy.box.run("uftrace", "replay", "--no-pager", "-d", copy.directory, *options.split())
    calls = theirs.ok().stdout.partition("\nuftrace stopped tracing")[0]
    assert copy.view("replay", options).stdout == calls and "sys_enter_write" in calls


def test_uftraces_recording_has_the_calls_that_it_dumps(copy):
    for function in "do_save", "do_sleep":
        assert kernel_calls(copy, function) == kernel_calls_in_uftrace(copy, function) != []


@pytest.mark.parametrize(
    ("file", "warning"),
    [("kernel_header", "the kernel's records are not read"), ("kallsyms", "addresses stand for")],
)
def test_a_missing_file_costs_only_what_it_held(copy, file, warning):
    (copy.directory / file).unlink()
    shown = copy.view("replay")
    assert warning in shown.stderr and "do_sleep" in shown.stdout


def test_tracepoints_without_a_format_are_counted(copy):
    before = kernel_calls(copy, "do_save")
    count = copy.view("replay", "--event-full").stdout.count("syscalls:sys_enter_write")
    header = copy.directory / "kernel_header"
    header.write_bytes(header.read_bytes().partition(b"TRACEFS: events/syscalls")[0])
    assert f"lacks the format of {count} kernel events" in copy.view("replay").stderr
    assert kernel_calls(copy, "do_save") == before


@pytest.mark.parametrize(
    "printing",
    [
        '"%d", REC->fd / 0',
        '"%d", 1 % 0',
        '"%999999999d", REC->fd',
        '"%s", __print_hex(REC->fd, 99999999)',
        '"%d", ' + "(" * 100_000,
    ],
    ids=lambda printing: printing[:20],
)
def test_a_format_that_would_crash_the_library_gives_plain_fields(copy, printing):
    header = copy.directory / "kernel_header"
    start, mark, rest = header.read_text().partition("sys_enter_write/format: ")
    fields = rest[rest.index("name: ") : rest.index("print fmt: ")]
    changed = f"{fields}print fmt: {printing}\n"
    header.write_text(f"{start}{mark}{len(changed)}\n{changed}")
    assert re.search(r"sys_enter_write \(.* count=(0x0*)?1\)", copy.view("replay").stdout)


def test_damaged_pages_leave_the_programs_calls(copy):
    before = copy.tree("-N .@kernel")
    noise = random.Random(1)
    for file in copy.directory.glob("kernel-cpu*.dat"):
        data = bytearray(file.read_bytes())
        for place in noise.sample(range(len(data)), len(data) // 50):
            data[place] = noise.randrange(256)
        file.write_bytes(data[:-100])
    assert "some of the kernel's records are damaged" in copy.view("report").stderr
    assert copy.tree("-N .@kernel") == before
