"""Every way of leaving or switching a stack, and every register."""

import pytest

from support import C_COMPILERS

OWN = "-P. --no-libcall"
# The three hooks in assembly, the general one, entries alone, and the system's libraries too.
MODES = [OWN, "-P. -t 1ms", "-P. -t 1ms --no-prune", "-P. -D 100", "-P. -e", "-P '.@*' -l"]

UNWINDING_FLAGS = "-pthread -rdynamic -fnon-call-exceptions"
UNWINDING_BUILDS = {
    "O0": ("g++", "-O0"),
    "O2": ("g++", "-O2"),
    "static-runtime": ("g++", "-O1 -static-libstdc++ -static-libgcc"),
    "clang": ("clang++", "-O2"),
}
# Some calls that each scenario must count.
UNWINDING = {
    "through_c": {"compare": 1, "thrower": 1, "cleanup": 1, "leaf": 1},
    "through_call_once": {"thrower": 2, "cleanup": 2},
    "from_a_thread": {"thrower": 1, "elsewhere": 1, "leaf": 1},
    "from_a_signal": {"on_fault": 2, "load": 2, "cleanup": 2, "leaf": 2},
    "uncaught": {"on_terminate": 1, "cleanup": 0},
    "beyond_the_depth_limit": {"cleanup": 1, "leaf": 1},
    "forced_unwinding": {"cancelled_thread": 1, "spin": 1, "cleanup": 1},
    "own_stack": {"print_stack": 2, "print_caller": 1},
    "coroutine": {"leaf": 3, "thrower": 1, "cleanup": 1},
}


def in_every_mode(box, expected, *command):
    traces = [box.transparent(mode, *command, data=f"{n}.data") for n, mode in enumerate(MODES)]
    for mode, trace in zip(MODES, traces, strict=True):
        if "-t" not in mode:
            counts = trace.counts()
            assert {name: counts[name] for name in expected} == expected, mode
    return traces[0]


@pytest.mark.parametrize("build", UNWINDING_BUILDS)
def test_unwinding(box, build):
    compiler, flags = UNWINDING_BUILDS[build]
    app = box.compile("unwinding.cpp", f"{flags} {UNWINDING_FLAGS}", compiler=compiler)
    for scenario, expected in UNWINDING.items():
        if scenario == "from_a_signal" and compiler == "clang++":
            continue  # It has no -fnon-call-exceptions.
        if (
            scenario in ("forced_unwinding", "through_call_once", "from_a_thread")
            and build == "static-runtime"
        ):
            continue  # The C library unwinds with libgcc_s, which this program does not survive.
        trace = in_every_mode(box, expected, app, scenario)
        if scenario in ("through_c", "from_a_signal", "beyond_the_depth_limit"):
            assert {call.parent.name for call in trace.calls() if call.name == "leaf"} == {
                "catching"
            }


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize(
    "scenario, expected",
    [
        ("migrating_fibers", {"yield": 400, "leaf": 400, "fiber_main": 8}),
        ("assembly_fibers", {"produce": 50, "consume": 50, "leaf": 49}),
        ("longjmp_fibers", {"hand_back": 51, "leaf": 50}),
        ("repeated_context", {"leave_by_context": 2999, "leaf": 1}),
        ("signal_storm", {"afterwards": 1}),
        ("signal_storm_on_a_higher_stack", {"afterwards": 1}),
        ("asynchronous_cancellation", {"spin_until_cancelled": 50, "afterwards": 1}),
    ],
)
def test_switching(box, scenario, expected, optimisation):
    app = box.compile("switching.c", f"{optimisation} -pthread -U_FORTIFY_SOURCE")
    trace = in_every_mode(box, expected, app, scenario)
    if "afterwards" in expected:
        assert trace.counts("-F afterwards")["fibonacci"] == 177
        assert trace.counts("-D 4")["afterwards"] == 1, "abandoned calls have stayed open"


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_registers_and_odd_frames(box, compiler, optimisation):
    app = box.compile("conventions.c", f"{optimisation} -lm", compiler=compiler)
    names = ["variadic", "realigned", "by_value", "foreign", "implementation"]
    in_every_mode(box, dict.fromkeys(names, 1) | {"harmless": 100000, "is_below_ten": 2}, app)


def test_estimated_returns_nest_truly_and_are_marked(box, call_tree):
    estimated = box.transparent("-P. -e", call_tree, data="estimated.data")
    assert estimated.tree() == box.record("-P.", call_tree).tree()
    assert "estimate" in estimated.view("report").stderr


def test_a_debugger_sees_the_callers(box):
    app = box.compile("dying.c", "-O1 -g -pthread")
    commands = ["set follow-fork-mode child", "set debuginfod enabled off", "run", "bt"]
    gdb = ["gdb", "-nx", "-batch", *(f"--eval-command={line}" for line in commands), "--args"]
    frames = box.run(*gdb, box.tracer, "record", "-P.", app, "segv").stdout.partition("#0")[2]
    assert frames.index("store") < frames.index("segv (") < frames.index("main (")


def test_a_function_whose_handler_is_in_a_cold_part_has_its_return_seen(box):
    source = """#include <string>
        __attribute__((weak)) void thrower(int n) { if (n > 0) throw n; }
        __attribute__((weak)) std::string make() { return "x"; }
        int main(int argc, char**) { auto s = make(); try { thrower(argc); } catch (int) {} }"""
    trace = box.transparent(f"{OWN} -D1", box.compile(source, "-O2", compiler="g++"))
    assert [(call.name, call.seconds is not None) for call in trace.calls()] == [("main", True)]
