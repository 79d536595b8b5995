"""Tracepoints of this machine's kernel. tests/kernel has the rest, which needs another kernel.

Each command mounts tracefs in a namespace of its own. Only the recorder's instance is written.
"""

import os
import re
import signal
from pathlib import Path

import pytest

from bench.environment import MIXTRACE
from kernel_rows import SLEEP, paths, steady_paths
from support import Trace, await_condition

TRACEFS = "/sys/kernel/tracing"
WITH_TRACEFS = ["unshare", "-m", "sh", "-c", f'mount -t tracefs nodev {TRACEFS}; exec "$@"', "sh"]
WITHOUT_TRACEFS = ["unshare", "-m", "sh", "-c", 'umount -a -l -t tracefs,debugfs; exec "$@"', "sh"]
WRITES = "syscalls:sys_enter_write@kernel"
FIRST_PID_NAMESPACE = 0xEFFFFFFC


@pytest.fixture(scope="module")
def app(module_box):
    needed = f"{TRACEFS}/instances", f"{TRACEFS}/events/syscalls/sys_enter_write/enable"
    if module_box.run(*WITH_TRACEFS, "test", "-w", needed[0], "-a", "-w", needed[1]).status != 0:
        pytest.skip("this needs root, and tracefs with the tracepoints of system calls")
    if Path("/proc/self/ns/pid").stat().st_ino != FIRST_PID_NAMESPACE:
        pytest.skip("tracefs does not know the process ids of this container")
    return module_box.compile("kernel_side.c", "-O0 -pthread")


def start(box, options, *command, around=WITH_TRACEFS, **how):
    words = ["record", "-P", "^do_", "-d", "data", *options.split(), *command]
    return box.start(*around, MIXTRACE, *words, **how)


def record(box, options, *command, **how):
    return Trace(box, box.path / "data", start(box, options, *command, **how).wait().ok())


def has_instance(box, recorder):
    instances = box.run(*WITH_TRACEFS, "ls", f"{TRACEFS}/instances").ok().stdout
    return f"mixtrace-{recorder.pid}" in instances.split()


def writes(shown):
    """Where each was made, and its size. Kernels differ in how they print the fields."""
    pattern = r"(.*?)/?syscalls:sys_enter_write \(.*count[:=] ?(\w+).*"
    return [(row[1], int(row[2], 0)) for path in shown if (row := re.fullmatch(pattern, path))]


@pytest.fixture(scope="module")
def saves(module_box, app):
    """Meanwhile this process, which is no part of the program, writes too."""
    recorder = start(module_box, f"-E {WRITES}", app, "do_saves")
    await_condition(
        lambda: Path(os.devnull).write_text("noise") and recorder.popen.poll() is not None,
        "its end",
    )
    return Trace(module_box, module_box.path / "data", recorder.wait().ok())


def test_a_system_call_is_nested_in_its_caller_in_every_task(saves):
    assert writes(paths(saves, "--event-full")) == [
        ("do_saves/do_save/write", 1),
        ("do_save/write", 2),
        ("do_save/write", 3),
    ]


def test_options_choose_among_them_when_reading(saves):
    only = paths(saves, "--kernel-only")
    assert writes(only) == [("", 1), ("", 2), ("", 3)] and len(only) == 3
    assert writes(paths(saves, "--no-event")) == []
    assert writes(paths(saves, "-N do_saves")) == [("do_save/write", 2)]


def test_an_export_for_uftrace_says_that_it_drops_the_fields(saves):
    assert "the fields of 3 tracepoint events" in saves.view("dump", "--uftrace exported").stderr
    shown = saves.box.mixtrace("replay", "-d", "exported").ok().stdout
    assert shown.count("/* syscalls:sys_enter_write */") == 3


def test_patterns_and_scheduler_events_go_together(box, app):
    events = "-E syscalls:sys_.*nanosleep@k -E linux:schedule -E syscalls:nonesuch@kernel"
    trace = record(box, f"{events} --no-libcall", app, "brief")
    assert "-E syscalls:nonesuch@kernel matched no tracepoint" in trace.run.stderr
    assert [path.partition(" (")[0] for path in steady_paths(trace, "-F do_sleep")] == [
        "do_sleep",
        "do_sleep/syscalls:sys_enter_clock_nanosleep",
        f"do_sleep/{SLEEP}",
        "do_sleep/syscalls:sys_exit_clock_nanosleep",
    ]


def test_lost_events_are_counted_exactly(box, app):
    options = "-E syscalls:sys_enter_getpgid@kernel --kernel-buffer 16K --no-libcall"
    trace = record(box, options, app, "do_system_call_flood")
    lost = re.search(
        r"tracefs lost ([\d,]+) kernel events; raise --kernel-buffer", trace.run.stderr
    )
    shown = trace.view("replay")
    assert lost[0] in shown.stderr
    assert int(lost[1].replace(",", "")) + shown.stdout.count("sys_enter_getpgid") == 20000


def test_a_crash_keeps_the_events_and_removes_the_instance(box, app):
    recorder = start(box, f"-E {WRITES}", app, "do_crash")
    assert recorder.wait().status == 128 + signal.SIGABRT
    assert writes(paths(Trace(box, "data", None))) == [("do_crash/do_save/write", 1)]
    assert not has_instance(box, recorder)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_instance_goes_with_its_recorder_or_else_with_the_next(box, app, ending):
    recorder = start(box, f"-E {WRITES}", app, "do_hang")
    await_condition(recorder.output, "the program")
    other = box.run(*WITH_TRACEFS, MIXTRACE, "-E", WRITES, "-P", "^do_", app, "brief").ok()
    assert "sys_enter_write" in other.stdout and has_instance(box, recorder)
    os.killpg(recorder.pid, ending)
    assert recorder.wait().status == 128 + ending
    if ending == signal.SIGKILL:
        record(box, f"-E {WRITES}", app, "brief")
    assert not has_instance(box, recorder)


def test_list_event_names_them(box, app):
    listed = box.run(*WITH_TRACEFS, MIXTRACE, "--list-event").ok().stdout.splitlines()
    assert "[kernel event] syscalls:sys_enter_write" in listed
    without = box.run(*WITHOUT_TRACEFS, MIXTRACE, "--list-event", app).ok()
    assert without.stdout == "" and "mount -t tracefs" in without.stderr


@pytest.mark.parametrize(
    ("around", "message"),
    [
        (WITHOUT_TRACEFS, "tracefs is not mounted; as root, run `mount -t tracefs"),
        ([*WITH_TRACEFS, "unshare", "--pid", "--fork", "--mount-proc"], "share the host's"),
    ],
)
def test_without_tracefs_the_program_is_still_traced(box, app, around, message):
    trace = record(box, f"-k -E {WRITES} --no-libcall", app, "brief", around=around)
    assert trace.run.stderr.count(message) == 1
    assert trace.tree() == "do_save do_nap do_sleep"
    assert message in trace.view("info").stdout
    assert "--kernel-only leaves nothing" in trace.view("replay", "--kernel-only").stderr


def test_a_kernel_without_function_graph_still_gives_its_tracepoints(box, app):
    if "function_graph" in box.run(*WITH_TRACEFS, "cat", f"{TRACEFS}/available_tracers").stdout:
        pytest.skip("this kernel has function_graph")
    trace = record(box, f"-k -E {WRITES}", app, "brief")
    assert "no function_graph tracer; boot one with CONFIG_FUNCTION_GRAPH" in trace.run.stderr
    assert ("do_save/write", 1) in writes(paths(trace))


def test_a_filter_for_the_kernel_needs_its_functions(box, call_tree):
    trace = box.record("-P. -F vfs_write@kernel", call_tree)
    assert "vfs_write@kernel has no effect without -k or -K" in trace.run.stderr
    assert "main" in trace.counts()
