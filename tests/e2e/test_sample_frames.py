"""Which frames and lines a sample shows."""

import json
import sysconfig

import pytest

from kernel_rows import without_scheduler_frames
from pythons import on
from support import PROGRAMS

SOURCE = "sampled_frames.cpp"
SAMPLING = "-P. -t 1ms"
FLUX = "main;repeat;inlined;physics::sweep;physics::flux"
PLUGIN = """
static volatile int sink;
__attribute__((noinline)) static void NAME(void) { for (int i = 0; i < 20000; i++) sink = i; }
void entry(void) { NAME(); sink = 0; }
"""
EXTENSION = """
#include <Python.h>
static volatile int sink;
static inline __attribute__((always_inline)) void kernel(void) {
  for (int i = 0; i < 50000; i++) sink = i;
}
static PyObject* crunch(PyObject* self, PyObject* unused) { kernel(); Py_RETURN_NONE; }
static PyMethodDef methods[] = {{"crunch", crunch, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", 0, -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
SCRIPT = """\
    import time, native
    def interpret():
        return [0] * 20000 == [0] * 20000
    def call_out():
        native.crunch()
    for piece in interpret, call_out:
        end = time.process_time() + 0.25
        while time.process_time() < end:
            piece()
"""


def stacks(trace):
    """Every call path with time of its own, as in `main;work`."""
    folded = trace.view("dump", "--flame-graph --sample-time=1us").stdout
    return without_scheduler_frames(folded)


def names(trace):
    return {name for stack in stacks(trace) for name in stack.split(";")}


def lines(trace):
    rows = json.loads(trace.view("report", "--lines --format=json").stdout)
    return [(row["function"], row["file"].rpartition("/")[2], row["line"]) for row in rows]


def place(function, comment):
    """The row of `lines` for the line that ends in this comment."""
    text = (PROGRAMS / SOURCE).read_text().splitlines()
    return function, SOURCE, 1 + [line.endswith(f"// {comment}") for line in text].index(True)


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile(SOURCE, "-O2 -g -U_FORTIFY_SOURCE -pthread -ldl")


@pytest.mark.parametrize(
    "build", ["g++ -O0 -gdwarf-5", "g++ -O2 -gdwarf-4", "clang++ -O0 -gdwarf-4", "clang++ -O2 -g"]
)
def test_inlined_functions_are_frames_after_the_program_is_gone(box, build):
    compiler, flags = build.split(" ", 1)
    app = box.compile(SOURCE, f"{flags} -pthread -ldl", compiler=compiler)
    trace = box.transparent(f"{SAMPLING} --srcline", app, "inlined")
    app.unlink()
    assert FLUX in stacks(trace)
    _, _, line = flux = place("physics::flux", "flux")
    assert lines(trace)[0] == flux
    rows = trace.view("report", "--srcline").stdout.splitlines()
    assert any("physics::flux" in row and f"{SOURCE}:{line}" in row for row in rows)


def test_a_debug_file_serves_as_well(box, app):
    box.run("objcopy", "--only-keep-debug", "--compress-debug-sections", app, "bare.debug").ok()
    box.run("objcopy", "--strip-all", "--add-gnu-debuglink=bare.debug", app, "bare").ok()
    assert FLUX in stacks(box.transparent(SAMPLING, "./bare", "inlined"))


def test_reported_calls_are_not_shown_twice(box):
    flags = "-O2 -g -pthread -ldl -finstrument-functions"
    assert FLUX in stacks(box.transparent("-t 1ms", box.compile(SOURCE, flags), "inlined"))


def test_inlined_standard_code_counts_as_its_user(box, app):
    trace = box.transparent(SAMPLING, app, "standard")
    assert "main;repeat;standard" in stacks(trace)
    assert not [name for name in names(trace) if name.startswith(("std::", "__gnu_cxx::"))]
    assert lines(trace)[0] == place("standard", "standard")


@pytest.mark.parametrize("options", [SAMPLING, f"{SAMPLING} -U .@plt", f"{SAMPLING} --no-prune"])
def test_a_runtime_counts_as_the_call_that_entered_it(box, app, options):
    trace = box.transparent(options, app, "runtime", "callback", "vdso", "signalled")
    assert stacks(trace) >= {
        "main;repeat;runtime;memset",
        "main;repeat;callback;qsort;compare",
        "main;repeat;vdso;clock_gettime",
        "main;repeat;signalled;raise;handler",
    }
    assert not [stack for stack in stacks(trace) if ";_" in stack or ";<" in stack]
    assert place("runtime", "runtime") in lines(trace)


def test_without_library_calls_a_runtime_counts_as_its_caller(box, app):
    trace = box.transparent(f"{SAMPLING} --no-libcall", app, "runtime", "callback")
    assert stacks(trace) >= {"main;repeat;runtime", "main;repeat;callback;compare"}
    assert not names(trace) & {"memset", "qsort"}


def test_nested_library_calls_show_the_insides_of_a_runtime(box, app):
    trace = box.transparent(f"{SAMPLING} -l", app, "callback")
    through = [stack.split(";") for stack in stacks(trace) if stack.endswith(";compare")]
    assert {tuple(stack[:4]) for stack in through} == {("main", "repeat", "callback", "qsort")}
    assert max(map(len, through)) > 5


def test_a_cold_part_is_its_function(box, app):
    assert "cold.cold" in box.run("nm", app).stdout
    trace = box.transparent("-P main -t 1ms", app, "cold")
    assert "main;repeat;cold" in stacks(trace)
    assert "cold.cold" not in names(trace)


def test_a_thread_without_a_traced_call_has_its_time(box, app):
    trace = box.transparent("-P main --no-libcall -t 1ms", app, "thread")
    assert FLUX.replace("main", "worker") in stacks(trace)


def test_a_closed_library_keeps_its_names_when_another_takes_its_place(box, app):
    for name in "first", "other":
        box.compile(PLUGIN, f"-O2 -shared -fPIC -DNAME={name}", name=f"{name}.so")
    trace = box.transparent(SAMPLING, app, "./first.so", "./other.so")
    assert stacks(trace) >= {f"main;plugin;repeat;entry;{name}" for name in ("first", "other")}


def test_generated_code_does_not_inherit_a_closed_librarys_names(box):
    box.compile(
        "void gone(void) { for (volatile int i = 0; i < 9; i++); }", "-shared -fPIC", name="a.so"
    )
    source = """
        #include <dlfcn.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <time.h>
        __attribute__((noinline, section("model"))) static void spin(void) {
          for (volatile int i = 0; i < 100000; i++);
        }
        extern char __start_model[], __stop_model[];
        int main(void) {
          void* library = dlopen("./a.so", RTLD_NOW);
          char* place = dlsym(library, "gone");
          dlclose(library);
          mmap((void*)((long)place & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
          memcpy(place, __start_model, __stop_model - __start_model);
          __builtin___clear_cache(place, place + (__stop_model - __start_model));
          while (clock() < CLOCKS_PER_SEC / 10) ((void (*)(void))place)();
        }
    """
    shown = names(box.transparent("-P main -t 10ms", box.compile(source)))
    assert "<anonymous>" in shown and "gone" not in shown


def test_code_without_symbols_counts_as_its_module(box, app):
    box.compile(PLUGIN, "-O2 -s -shared -fPIC -DNAME=hidden", name="bare.so")
    # The generated code is likely to take the place of the closed library's data.
    trace = box.transparent(SAMPLING, app, "./bare.so", "generated")
    assert "main;plugin;repeat;entry;<bare.so>" in stacks(trace)
    assert "<anonymous>" in names(trace)


def test_a_stripped_program_counts_as_its_module_unless_its_functions_are_selected(box, app):
    box.run("strip", app, "-o", "bare").ok()
    assert "<bare>" in stacks(box.transparent("--force -t 1ms", "./bare", "inlined"))
    selected = stacks(box.transparent(SAMPLING, "./bare", "inlined"))
    assert any(stack.count("<bare+0x") == 3 for stack in selected)


@pytest.mark.parametrize(
    ("filters", "shown", "absent"),
    [
        ("-N inlined", "main;repeat;callback;qsort;compare", "inlined physics::flux"),
        ("-N physics::sweep", "main;repeat;inlined", "physics::sweep physics::flux"),
        ("-F inlined", "inlined;physics::sweep;physics::flux", "main callback compare"),
        ("-Z 17", "main;repeat;callback;compare", "qsort"),
        ("-D 4", "main;repeat;inlined;physics::sweep", "physics::flux compare"),
        ("-C callback", "main;repeat;callback", "inlined qsort compare"),
        ("-L sampled_frames.cpp", "main;repeat;callback;compare", "qsort"),
        ("-U inlined", FLUX, ""),
    ],
)
def test_the_filters_of_the_recording_apply_to_frames(box, app, filters, shown, absent):
    trace = box.transparent(f"{SAMPLING} {filters}", app, "inlined", "callback")
    assert shown in stacks(trace)
    assert not names(trace) & set(absent.split())


@on("system")
def test_an_extension_hangs_below_the_python_function_that_calls_it(box, python):
    flags = f"-O2 -g -shared -fPIC -I{sysconfig.get_path('include')}"
    box.compile(EXTENSION, flags, name="native.so")
    trace = python.trace(SCRIPT, "-t 1ms")
    assert stacks(trace) >= {
        "__main__.<module>;interpret",
        "__main__.<module>;call_out;native.crunch;crunch;kernel",
    }
    assert not [stack for stack in stacks(trace) if ";interpret;" in stack or "PyEval" in stack]
    assert set(lines(trace)[:2]) == {("interpret", "run.py", 3), ("kernel", "native.so.c", 5)}
