"""One stack across Python and native code."""

import re
import sysconfig
from pathlib import Path

import pytest

from bench.environment import WORKLOADS
from pythons import SYSTEM, on

MAIN = "__main__.<module>"
INCLUDE = f"-I{sysconfig.get_path('include')}"
LIBPYTHON = f"-lpython{sysconfig.get_config_var('LDVERSION')}"
STATIC = Path(sysconfig.get_config_var("LIBPL"), sysconfig.get_config_var("LIBRARY"))
STATIC_FLAGS = f"-no-pie {STATIC} -lm -lz -lexpat"
DIAGNOSE = "pic::Simulator::diagnose"
HOST = """
#include <dlfcn.h>
int main(int argc, char** argv) {
  void* plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL);
  return ((int (*)(int, char**))dlsym(plugin, "main"))(argc, argv);
}
"""


def stacks_of(calls, name, keep=lambda name: True):
    return [[*filter(keep, call.stack())] for call in calls if call.name == name]


def expect_both_sessions(trace):
    calls = trace.calls()
    ours = {"session", "worker", "outer", "call_back", "inner", "posixpath.basename"}
    through = ["outer", "call_back", "call_back", "inner", "posixpath.basename"]
    stacks = stacks_of(calls, "posixpath.basename", ours.__contains__)
    assert [stack for stack in stacks if "inner" in stack] == 2 * [
        ["session", *through],
        ["worker", *through],
        ["worker", *through],
    ]
    assert "WARN" not in trace.run.stderr


@on("3.8", "3.12", "3.14", "3.14t")
def test_an_embedded_interpreter_is_traced_across_threads_and_restarts(python, box):
    prefix = python.program.parents[1]
    name = f"python{python.version}"
    flags = f"-I{prefix}/include/{name} -L{prefix}/lib -l{name} -Wl,-rpath,{prefix}/lib -pthread"
    expect_both_sessions(box.transparent("-P.", box.compile("embeds_python.c", flags), prefix))


@pytest.mark.parametrize(
    "flags, options",
    [
        (LIBPYTHON, "-P. -e"),
        (f"{LIBPYTHON} -finstrument-functions", ""),
        (f"{LIBPYTHON} -pg", ""),
        (STATIC_FLAGS, "-P session -P worker -P call_back"),
    ],
)
def test_the_program_may_be_built_in_any_way(box, flags, options):
    app = box.compile("embeds_python.c", f"{INCLUDE} {flags}")
    trace = box.transparent(options, app, "/usr")
    if "-e" in options:
        assert [call.parent.name for call in trace.calls() if call.name == "inner"] == [
            "PyObject_CallObject"
        ] * 6
    else:
        expect_both_sessions(trace)


def test_a_stripped_static_interpreter_gets_a_warning(box):
    app = box.compile("embeds_python.c", f"{INCLUDE} {STATIC_FLAGS} -s")
    trace = box.transparent("", app, "/usr")
    assert re.search("Python in app is not traced.*-rdynamic", trace.run.stderr)
    assert trace.counts()["pthread_create"] == 2


def test_an_interpreter_that_is_loaded_late_is_traced(box):
    box.compile("embeds_python.c", f"{INCLUDE} {LIBPYTHON} -shared -fPIC", name="plugin.so")
    expect_both_sessions(box.transparent("-P .@plugin", box.compile(HOST), "/usr"))


@on("system")
def test_the_interpreter_itself_may_be_traced_without_the_bridge_showing(python):
    trace = python.trace("def f(): len('')\nfor _ in 1, 2: f()", "-P ^_?Py --no-libcall -F ^f$")
    first, second = (str(call) for call in trace.calls() if call.name == "f")
    assert first.startswith("f{_PyEval_EvalFrameDefault")
    assert "Extra" not in first + second and "PyErr_Fetch" not in first + second
    assert "interrupted" not in trace.run.stderr


EXTENSION = """
#include <pybind11/functional.h>
#include <stdexcept>
namespace geo {
int area(int side) { if (side < 0) throw std::domain_error("negative"); return side * side; }
int apply(const std::function<int(int)>& f) { return f(3); }
}
PYBIND11_MODULE(mymodule, m) { m.def("area", geo::area); m.def("apply", geo::apply); }
"""


@on("system")
def test_a_pybind11_module_shows_under_its_python_caller(python, box):
    box.compile(EXTENSION, f"{INCLUDE} -shared -fPIC", compiler="g++", name="mymodule.so")
    source = """
        def back(side): return mymodule.area(side)
        def work():
            try: mymodule.area(-1)
            except ValueError: print(mymodule.apply(back))
        import mymodule
        work()
    """
    calls = python.trace(source, "-P .@mymodule").calls("-F work")
    stacks = stacks_of(calls, "geo::area", lambda name: re.match("work|back|geo|mymodule", name))
    area = ["mymodule.area", "geo::area"]
    assert stacks == [["work", *area], ["work", "mymodule.apply", "geo::apply", "back", *area]]


@on("system", "3.14")
def test_ctypes_callbacks_and_jumps_nest(python, box):
    library = """
    #include <setjmp.h>
    static jmp_buf target;
    static void bail(void) { longjmp(target, 1); }
    void visit(void (*f)(void)) { if (!setjmp(target)) bail(); f(); }
    """
    box.compile(library, "-shared -fPIC", name="libvisit.so")
    source = """
        import ctypes
        def back(): pass
        def work(): ctypes.CDLL("./libvisit.so").visit(ctypes.CFUNCTYPE(None)(back)); back()
        work()
    """
    for patched, inside in (".", "visit{bail back}"), ("bail", "bail back"):
        trace = python.trace(source, f"-P {patched}@libvisit --no-libcall")
        assert trace.tree() == f"{MAIN}{{work{{{inside} back}}}}"


@on("system")
def test_the_libraries_of_numpy_show_when_asked_for(python):
    source = "import numpy\ndef work(): numpy.linalg.det(numpy.eye(3))\nwork()"
    calls = python.trace(source, "-P dgetrf_@liblapack -F work").calls()
    (stack,) = stacks_of(calls, "dgetrf_")
    assert [name.split(".")[0] for name in stack] == ["work", "numpy", "dgetrf_"]


def test_doctor_says_that_python_is_traced(box):
    assert "Python: traced" in box.mixtrace("doctor", SYSTEM).ok().stdout


def test_pic_shows_its_slow_python_callback(box):
    calls = box.record("-P. -t 1ms", WORKLOADS / "pic-O0", "steps=3", "stall_calls=0").calls()
    wanted = [DIAGNOSE, "diagnostic", "spectrum"]
    assert stacks_of(calls, "spectrum", wanted.__contains__) == [wanted] * 3


@pytest.mark.parametrize("variant", ["pic-O0", "pic-finstr"])
def test_pic_has_every_python_call_in_one_stack(box, variant):
    settings = ["cells=64", "particles_per_cell=2", "steps=3", "probes=5", "modes=4"]
    trace = box.transparent("-P.", WORKLOADS / variant, *settings, "stall_calls=0")
    counts = trace.counts()
    names = ["density", "diagnostic", "spectrum", "sample_density", "mode_power"]
    assert [counts[name] for name in names] == [64, 3, 3, 3, 12]
    calls = trace.calls(f"-F {DIAGNOSE}")
    for wanted, count in [
        ([DIAGNOSE, "diagnostic", "spectrum", "sample_density", "pic::Simulator::density_at"], 15),
        ([DIAGNOSE, "diagnostic", "pic::Simulator::kinetic_energy", "MPI_Allreduce"], 3),
    ]:
        assert stacks_of(calls, wanted[-1], wanted.__contains__) == [wanted] * count


@pytest.mark.parametrize("option", ["-F diagnostic", "-L pic_config.py"])
def test_a_filter_on_python_also_applies_before_the_interpreter_starts(box, option):
    settings = ["cells=64", "particles_per_cell=2", "steps=3", "modes=0", "stall_calls=0"]
    trace = box.record(f"-P. {option}", WORKLOADS / "pic-O2", *settings)
    counts = trace.counts()
    assert counts["diagnostic"] == 3
    assert not counts.keys() & {"main", "MPI_Init"}
