"""Each greenlet has its own stack."""

import pytest

from kernel_rows import without_scheduler_frames
from pythons import WITH_TOOLS, on

MAIN = "__main__.<module>"


def stacks(trace, *names):
    return [call.stack() for call in trace.calls() if call.name in names]


@on(*WITH_TOOLS)
@pytest.mark.parametrize("options", ["", "--no-libcall", "-l"])
def test_however_a_greenlet_is_entered_and_left(python, options):
    source = """
        from greenlet import getcurrent, greenlet
        def leaf(): pass
        def pause(): getcurrent().parent.switch()
        def ends(): leaf(); pause(); leaf()
        def catches():
            try: pause()
            except KeyError: leaf()
        def fails(): pause(); raise KeyError
        def drive():
            first, second, third = greenlet(ends), greenlet(catches), greenlet(fails)
            first.switch(); second.switch(); third.switch(); leaf()
            first.switch(); second.throw(KeyError)
            try: third.switch()
            except KeyError: leaf()
        drive(); leaf()
    """
    trace = python.trace(source, options)
    callers = ["ends"], ["drive"], ["ends"], ["catches"], ["drive"], []
    assert stacks(trace, "leaf") == [[MAIN, *caller, "leaf"] for caller in callers]
    counts = trace.counts()
    assert [counts[name] for name in ("drive", "ends", "catches", "fails", "pause")] == [1] * 4 + [
        3
    ]


@on(*WITH_TOOLS)
def test_a_greenlet_that_runs_a_library_leaves_the_programs_calls_alone(python):
    library = """
        import greenlet, os
        def loop():
            while True: os.getuid(); greenlet.getcurrent().parent.switch()
    """
    python.write(library, "site-packages/hub.py")
    source = """
        import greenlet, hub, os
        def work(other):
            for _ in range(3): other.switch(); os.getpid()
        work(greenlet.greenlet(hub.loop))
    """
    trace = python.trace(source, env={"PYTHONPATH": "site-packages"})
    assert stacks(trace, "posix.getpid", "posix.getuid") == [[MAIN, "work", "posix.getpid"]] * 3
    assert stacks(trace, "hub.loop") == [[MAIN, "hub.loop"]] * 4  # The last is its death.


@on("system")
def test_a_switch_by_compiled_code_in_a_thread(python):
    hub = """
    #include <greenlet/greenlet.h>
    static PyObject* go(PyObject* module, PyObject* to) {
      return PyGreenlet_Switch((PyGreenlet*)to, NULL, NULL);
    }
    static PyMethodDef methods[] = {{"go", go, METH_O}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "hub", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_hub(void) { PyGreenlet_Import(); return PyModule_Create(&definition); }
    """
    root = python.ask("-c", "import greenlet; print(greenlet.__path__[0] + '/..')")
    python.build_extension("hub", hub, f"-I{root}")
    source = """
        import greenlet, hub, threading
        def leaf(): pass
        def one(): leaf(); hub.go(pair[1]); leaf()
        def two(): leaf(); hub.go(pair[0])
        def worker(): pair.extend(map(greenlet.greenlet, (one, two))); hub.go(pair[0])
        pair = []
        thread = threading.Thread(target=worker); thread.start(); thread.join()
    """
    expected = [["worker", name, "leaf"] for name in ("one", "two", "one")]
    assert stacks(python.trace(source), "leaf") == expected


@on(*WITH_TOOLS)
def test_samples_and_counts_under_a_time_filter(python):
    source = """
        import time
        from greenlet import greenlet
        def burn():
            end = time.thread_time() + 0.03
            while time.thread_time() < end: sum(range(1000))
        def idle():
            while True: second.switch()
        def busy():
            for _ in range(3): first.switch(); burn()
        first, second = greenlet(idle), greenlet(busy)
        second.switch()
    """
    trace = python.trace(source, "-t 20ms")
    assert stacks(trace, "burn") == [[MAIN, "busy", "burn"]] * 3
    assert trace.counts()["busy"] == 1  # Though its first stretch was too short to keep.
    folded = trace.view("dump", "--flame-graph").stdout
    paths = [stack for stack in without_scheduler_frames(folded) if "builtins.sum" in stack]
    assert paths == [f"{MAIN};busy;burn;builtins.sum"]
