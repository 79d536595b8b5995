"""A call into compiled code shows under its Python caller, by its name."""

from pathlib import Path

import pytest

from pythons import ALL_VERSIONS, WITH_TOOLS, on, under

WARM = 100  # Calls, after which the interpreter has specialised the code.


def expect_each_time(python, source, once, options=""):
    """`work` is called with nothing, cold and warm."""
    python.write(source, "job.py")
    trace = python.trace(f"import job\nfor _ in range({WARM}): job.work()", options)
    trees = [str(call) for call in trace.calls() if call.name == "job.work"]
    assert set(trees) == {f"job.work{{{once}}}"}
    assert len(trees) == WARM
    return trace


@on(*ALL_VERSIONS)
def test_functions_of_ctypes(python):
    source = """
        import ctypes, functools
        libc = ctypes.CDLL(None)
        getpid, getuid, bound = libc.getpid, libc.getuid, functools.partial(libc.usleep, 0)
        def by_global(): getpid()
        def work():
            by_global(); libc.usleep(*[0]); bound(); ctypes.c_int(3); range(3)
            try: getuid(1.5)
            except ctypes.ArgumentError: pass
    """
    once = "job.by_global{ctypes.getpid} ctypes.usleep ctypes.usleep ctypes.getuid"
    expect_each_time(python, source, once)


@on("3.8", "system", "3.14")
def test_a_function_at_the_address_of_a_freed_one_has_its_own_name(python):
    source = """
        import ctypes
        libc = ctypes.CDLL(None)
        for name in ["getpid", "getuid", "getuid"] * 50: libc[name]()
    """
    counts = python.trace(source).counts()
    assert (counts["ctypes.getpid"], counts["ctypes.getuid"]) == (50, 100)


@on(*WITH_TOOLS)
def test_numpy(python):
    source = """
        import numpy
        from numpy import arctan
        field = numpy.zeros(3)
        def work():
            arctan(field); numpy.add(field, 1, out=field); numpy.add.reduce(field)
            numpy.dot(field, field); numpy.ndarray(3); field.cumsum()
    """
    once = "numpy.arctan numpy.add ufunc.reduce numpy.dot numpy.ndarray.__new__ ndarray.cumsum"
    expect_each_time(python, source, once)


KERNELS = """
    # cython: binding=True, profile=True
    import functools
    cimport cython
    def double(n): return 2 * n
    def fused(cython.floating x): return x
    def logged(f):
        @functools.wraps(f)
        def wrapper(*args): return f(*args)
        return wrapper
    @logged
    def first(): pass
    @logged
    def second(): pass
    cdef class Solver:
        def __init__(self): pass
        def __call__(self): pass
        def step(self): pass
    class Plain:
        def __init__(self): pass
        def step(self): pass
"""


@on(*WITH_TOOLS)
def test_cython(python):
    python.cythonize("kernels", KERNELS.lstrip("\n"))
    source = """
        import kernels
        @kernels.logged
        def own(): pass
        kernels.fused(1.0)  # The first call imports numpy.
        def starred(solver): solver.step(*()); step = solver.step; step()
        def work(n=5):
            kernels.double(n + 100); kernels.fused(1.0); kernels.first(); kernels.second(); own()
            solver = kernels.Solver(); solver(); starred(solver); kernels.Plain().step()
    """
    once = (
        "kernels.double kernels.fused kernels.first kernels.second job.own "
        "kernels.Solver.__init__ kernels.Solver.__call__ "
        "job.starred{kernels.Solver.step kernels.Solver.step} "
        "kernels.Plain.__init__ kernels.Plain.step"
    )
    expect_each_time(python, source, once)
    # Built for profiling, it reports its calls in its caller's frame.
    replay = python.trace("import job\njob.work()", "-a").replay()
    assert "job.work(5) {" in replay and "kernels.double();" in replay and "double(5" not in replay


PARTICLES = """
struct Particles {
  struct Cell {};
  int count = 0;
};
struct Fields {};
MODULE(plasma, m) {
  lib::class_<Particles> particles(m, "Particles");
  particles.def(lib::init<>())
      .def("advance", [](Particles&) {})
      .def("__call__", [](Particles&) {})
      .def_static("units", [] {})
      .PROPERTY("energy", [](Particles&) { return 1; })
      .FIELD("count", &Particles::count);
  lib::class_<Fields>(m, "Fields").def(lib::init<>()).def("advance", [](Fields&) {});
  m.def("advance", [] {});
}
"""
PLASMA_JOB = """
    import plasma
    class Ions(plasma.Particles): pass
    def starred(fields): fields.advance(*()); advance = fields.advance; advance()
    def make(): return Ions()
    def work():
        ions = make(); ions.advance(); ions(); ions.units(); ions.count = ions.energy
        starred(plasma.Fields()); plasma.advance()
"""
PLASMA_CALLS = (
    "job.make{P.__init__} P.advance P.__call__ P.units P.energy P.count plasma.Fields.__init__ "
    "job.starred{plasma.Fields.advance plasma.Fields.advance} plasma.advance"
).replace("P.", "plasma.Particles.")


@on("system")
def test_pybind11(python):
    head = "#include <pybind11/pybind11.h>\nnamespace lib = pybind11;"
    flags = "-DMODULE=PYBIND11_MODULE -DPROPERTY=def_property_readonly -DFIELD=def_readwrite"
    python.build_extension("plasma", head + PARTICLES, flags, "g++")
    expect_each_time(python, PLASMA_JOB, PLASMA_CALLS)
    expect_each_time(python, PLASMA_JOB, PLASMA_CALLS, "-l")


@on("3.13+tools")
def test_nanobind(python):
    root = Path(python.ask("-m", "nanobind", "--include_dir")).parent
    head = f'#include "{root}/src/nb_combined.cpp"\nnamespace lib = nanobind;'
    flags = f"-I{root}/include -I{root}/ext/robin_map/include"
    flags += " -DMODULE=NB_MODULE -DPROPERTY=def_prop_ro -DFIELD=def_rw"
    python.build_extension("plasma", head + PARTICLES, flags, "g++")
    expect_each_time(python, PLASMA_JOB, PLASMA_CALLS)


@on(*ALL_VERSIONS)
def test_properties_and_special_methods_that_are_made_as_pybind11_does(python):
    source = """
        import ctypes
        as_method = ctypes.pythonapi.PyInstanceMethod_New
        as_method.argtypes, as_method.restype = [ctypes.py_object], ctypes.py_object
        class Box:
            size = property(hash)
            __neg__, check = as_method(ascii), as_method(repr)
        def work(box=Box()): box.size; -box; box.check(); box.check(*())
    """
    expect_each_time(python, source, "job.Box.size builtins.ascii builtins.repr builtins.repr")


@on("3.13+tools")
def test_numba(python):
    source = """
        import numba
        @numba.njit
        def push(x): return x + 1
        @numba.vectorize
        def pull(x): return x - 1
        def work(): pull(push(1))
    """
    expect_each_time(python, source, "job.push job.pull")


JIT = """
#include <Python.h>
static PyObject* run(PyObject* module, PyObject* code) {
  static const uint8_t events[] = {PY_MONITORING_EVENT_PY_START, PY_MONITORING_EVENT_PY_RETURN};
  PyMonitoringState states[2];
  uint64_t version = 0;
  if (PyMonitoring_EnterScope(states, &version, events, 2) < 0 ||
      PyMonitoring_FirePyStartEvent(&states[0], code, 0) < 0 ||
      PyMonitoring_FirePyReturnEvent(&states[1], code, 0, Py_None) < 0) {
    return NULL;
  }
  PyMonitoring_ExitScope();
  Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"run", run, METH_O}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "jit", NULL, -1, methods};
PyMODINIT_FUNC PyInit_jit(void) { return PyModule_Create(&definition); }
"""


@on("3.13", "3.14")
@pytest.mark.parametrize("options, run", [("", "jit.run "), ("--no-libcall", "")])
def test_events_that_compiled_code_fires_do_no_harm(python, options, run):
    python.build_extension("jit", JIT)
    source = """
        import jit
        class Code: co_name = co_qualname = "compiled"
        def leaf(): pass
        def work(): jit.run(Code()); leaf(); jit.run(leaf.__code__); leaf()
        work()
    """
    assert under(python.trace(source, options), "work") == f"work{{{run}leaf {run}leaf}}"


@on("system")
def test_cffi(python):
    source = """
        import cffi
        ffi = cffi.FFI()
        ffi.cdef("int usleep(unsigned); int getuid(void);")
        libc = ffi.dlopen(None)
        usleep, getuid = libc.usleep, libc.getuid
        def work(): usleep(0); getuid(); libc.usleep(0)
    """
    expect_each_time(python, source, "cffi.usleep cffi.getuid cffi.usleep")
