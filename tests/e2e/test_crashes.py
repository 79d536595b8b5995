"""However the program ends, the trace and `record` say where it was."""

import os
import re
import resource
import signal

import pytest

from support import PROGRAMS, await_condition

FILTERS = ["", "-t 1ms"]


@pytest.fixture
def dying(box):
    return box.compile("dying.c", "-O0 -g -pthread")


def open_calls(trace):
    return {" ".join(call.stack()) for call in trace.calls("-D 20") if call.seconds is None}


def frames(text):
    """The functions of the first stack in a message."""
    stack = re.search(r"(?:.*#\d+ .*\n)+", text)[0]
    return re.findall(r"#\d+ +(\S+)", stack)


@pytest.mark.parametrize("options", FILTERS)
def test_finished_and_open_calls_survive(box, dying, options):
    for scenario, status, where in [
        ("segv_under_the_c_library", 128 + signal.SIGSEGV, "main segv_under_the_c_library"),
        ("divide", 128 + signal.SIGFPE, "main divide"),
        ("illegal", 128 + signal.SIGILL, "main"),
        ("aborts", 128 + signal.SIGABRT, "main"),
        ("killed", 128 + signal.SIGKILL, "main killed raise"),
        ("terminated", 128 + signal.SIGTERM, "main terminated raise"),
        ("exits", 3, "main exits _exit"),
        ("overflow", 128 + signal.SIGSEGV, "main overflow overflowing recurse recurse"),
        ("overflow_in_a_thread", 128 + signal.SIGSEGV, "overflowing recurse recurse"),
    ]:
        trace = box.transparent(f"-P. {options}", dying, scenario, status=status)
        assert [call.seconds > 0.002 for call in trace.calls() if call.name == "finished"] == [True]
        assert {where, "bystander park"} <= open_calls(trace), scenario
        if status > 128:
            for text in trace.run.stderr, trace.view("info").stdout:
                assert signal.Signals(status - 128).name in text and "bystander" in text, scenario
                assert scenario in text
        assert ("stack overflow" in trace.run.stderr) == scenario.startswith("overflow")


@pytest.mark.parametrize("options", ["-P.", "-P. -t 1ms", "-P main", "-P. -e"])
def test_the_stack_has_the_address_and_lines_of_unhooked_functions_too(box, dying, options):
    source = (PROGRAMS / "dying.c").read_text().splitlines()
    line = 1 + next(n for n, text in enumerate(source) if "The faulting line" in text)
    trace = box.record(options, dying, "segv")
    for text in trace.run.stderr, trace.view("info").stdout:
        assert "address 0x40" in text
        assert frames(text)[:3] == ["store", "segv", "main"]
        assert re.search(rf"store at \S*dying.c:{line}\b", text)
    assert "-U" not in trace.run.stderr

    names = frames(box.record(options, dying, "segv_under_the_c_library").run.stderr)
    assert names[0] == "compare" and names.index("segv_under_the_c_library") > 1
    assert frames(box.record(options, dying, "call_to_nowhere").run.stderr)[1:3] == [
        "call_to_nowhere",
        "main",
    ]


def test_a_fault_in_moved_instructions_names_the_way_out(box, dying):
    text = box.record("-P.", dying, "moved_instruction").run.stderr
    assert frames(text)[:2] == ["first_instruction_faults", "moved_instruction"]
    assert "-U 'first_instruction_faults'" in text and "-e" in text


def test_the_programs_handler_runs_and_sees_none_of_ours(box, dying):
    trace = box.transparent("-P.", dying, "handled_once", status=128 + signal.SIGSEGV)
    assert "handled 11 at 0x40" in trace.run.stdout
    assert frames(trace.run.stderr)[:3] == ["store", "segv", "handled_once"]


def test_a_crashing_child_is_reported(box, dying):
    trace = box.transparent("-P.", dying, "child_crashes")
    assert frames(trace.run.stderr)[:3] == ["store", "segv", "child_crashes"]


def test_a_core_dump_shows_the_fault(box, dying):
    with open("/proc/sys/kernel/core_pattern") as file:
        pattern = file.read()
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not re.fullmatch(r"core[^/]*", pattern) or limit == 0:
        pytest.skip("core dumps do not go to the working directory here")
    box.record(
        "-P.",
        dying,
        "segv",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)),
    )
    (core,) = box.path.glob("core*")
    text = box.run(
        "gdb", "-nx", "-batch", "-ex", "bt", "-ex", "p $_siginfo._sifields._sigfault", dying, core
    ).stdout
    assert re.search(r"#0 .*store.*segv.*main.*si_addr = 0x40", text, re.DOTALL)


@pytest.mark.parametrize("options", FILTERS)
@pytest.mark.parametrize("scenario", ["hangs", "hangs_ignoring_interrupts"])
def test_an_interrupt_shows_where_every_thread_is(box, dying, scenario, options):
    record = box.start(box.tracer, "record", "-P.", *options.split(), dying, scenario)
    await_condition(lambda: "ready" in record.output(), "the program")
    os.killpg(record.pid, signal.SIGINT)
    await_condition(lambda: "bystander" in record.output(2), "the stacks")
    assert scenario in record.output(2)
    if scenario == "hangs_ignoring_interrupts":
        os.kill(record.pid, signal.SIGTERM)
    assert record.wait().status == 128 + (signal.SIGINT if scenario == "hangs" else signal.SIGTERM)
    assert "bystander" in box.mixtrace("info").ok().stdout
