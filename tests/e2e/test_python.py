"""Python programs, on each kind of interpreter."""

import re

import pytest

from bench.environment import SOURCE
from pythons import ALL_VERSIONS, SYSTEM, on, under

MAIN = "__main__.<module>"


def warnings_of(trace):
    return [line for line in trace.run.stderr.splitlines() if line.startswith("WARN")]


@on(*ALL_VERSIONS)
def test_names_and_library_calls_are_those_of_uftrace(python):
    trace = python.trace((SOURCE / "tests/samples/tally/tally.py").read_text())
    expected = (
        MAIN + "{builtins.__build_class__{Tally} run{Tally.__init__ Tally.add{posixpath.basename "
        "list.append} run.<locals>.<lambda>{builtins.len}}}"
    )
    assert trace.tree() == expected
    assert warnings_of(trace) == []


LIBRARY_USER = """
    import copy, posixpath
    def key(path): return posixpath.isabs(path)
    def work():
        sorted(["/a"], key=key)
        copy.deepcopy([[1]])
        len("")
    work()
"""


def test_a_library_call_shows_where_the_program_makes_it(python):
    assert under(python.trace(LIBRARY_USER), "work") == (
        "work{builtins.sorted{key{posixpath.isabs}} copy.deepcopy builtins.len}"
    )
    assert python.trace(LIBRARY_USER, "--no-libcall").tree() == MAIN + "{work{key}}"
    nested = under(python.trace(LIBRARY_USER, "-l"), "work")
    assert "posixpath.isabs{posix.fspath " in nested
    assert re.search(
        r"copy.deepcopy\{.*copy._deepcopy_list\{.*copy.deepcopy\{.*\}\} builtins.len\}$", nested
    )


@on(*ALL_VERSIONS)
def test_no_way_to_call_a_built_in_is_missed(python):
    source = """
        import math, os
        from os import getpid as renamed
        table = {"pid": os.getpid}
        def plain(): pass
        def only_python(): plain()
        def by_global(): plain(); renamed()
        def by_module(): os.getpid()
        def by_argument(f): f()
        def by_table(): table["pid"]()
        def by_star(*none): os.getpid(*none)
        def by_choice(f): (f or plain)()
        def by_method(x): x.upper()
        def failing():
            try: math.sqrt(-1)
            except ValueError: plain()
        def work():
            for _ in range(100):  # Warm code is specialised.
                only_python(); by_global(); by_module(); by_argument(plain); by_argument(renamed)
                by_table(); by_star(); by_choice(None); by_choice(renamed); by_method(""); failing()
        work()
    """
    once = (
        "only_python{plain} by_global{plain PID} by_module{PID} by_argument{plain} "
        "by_argument{PID} by_table{PID} by_star{PID} by_choice{plain} by_choice{PID} "
        "by_method{str.upper} failing{math.sqrt plain}"
    ).replace("PID", "posix.getpid")
    assert under(python.trace(source), "work") == "work{" + " ".join([once] * 100) + "}"


@pytest.mark.parametrize("options", ["", "--no-libcall"])
def test_warm_special_methods_are_counted_exactly(python, options):
    source = """
        class Box:
            def __init__(self): pass
            def __getitem__(self, i): return i
            @property
            def size(self): return 1
        def work(box):
            for i in range(2000): box[i], box.size, Box()
        work(Box())
    """
    counts = {n.split(".")[-1]: c for n, c in python.trace(source, options).counts().items()}
    assert (counts["__getitem__"], counts["size"], counts["__init__"]) == (2000, 2000, 2001)


def test_generators_coroutines_and_exceptions_nest(python):
    source = """
        import asyncio
        def leaf(): pass
        def numbers():
            try:
                yield leaf()
                yield leaf()
            except KeyError:
                yield leaf()
        def fails(): raise KeyError
        def passes_on(): fails()
        def generators():
            for _ in numbers(): pass
            g = numbers(); next(g); g.throw(KeyError); next(g, None)
            try: passes_on()
            except KeyError: leaf()
        async def task():
            await asyncio.sleep(0)
            leaf()
            await asyncio.Event().wait()
        async def main():
            running = asyncio.ensure_future(task())
            for _ in range(3): await asyncio.sleep(0)
            running.cancel()
            await asyncio.wait([running])
        generators(); asyncio.run(main()); leaf()
    """
    trace = python.trace(source, "--no-libcall")
    resumed = "numbers{leaf} numbers{leaf} numbers"
    assert (
        under(trace, "generators") == f"generators{{{resumed} {resumed} passes_on{{fails}} leaf}}"
    )
    stacks = [call.stack() for call in trace.calls() if call.name == "leaf"]
    assert stacks[-2:] == [[MAIN, "task", "leaf"], [MAIN, "leaf"]]
    assert trace.counts()["task"] == 3


def test_every_thread_has_its_own_stack(python):
    source = """
        import threading, time
        def leaf(): pass
        def worker():
            for _ in range(500): leaf()
            time.sleep(0)
        def forever():
            started.set()
            while True: time.sleep(0.001)
        started = threading.Event()
        pool = [threading.Thread(target=worker) for _ in range(4)]
        for thread in pool: thread.start()
        for thread in pool: thread.join()
        threading.Thread(target=forever, daemon=True).start()
        started.wait()
    """
    trees = python.trace(source).trees()
    assert trees.count("worker{" + "leaf " * 500 + "time.sleep}") == 4
    assert trees[-1].startswith("forever{")


def test_a_signal_handler_that_raises_leaves_the_stack_true(python):
    source = """
        import signal
        def handler(*_): raise KeyboardInterrupt
        def leaf(): pass
        def spin():
            signal.setitimer(signal.ITIMER_REAL, 0.0001)
            while True: leaf()
        def after(): pass
        signal.signal(signal.SIGALRM, handler)
        for _ in range(30):
            try: spin()
            except KeyboardInterrupt: after()
    """
    trace = python.trace(source, "--no-libcall")
    stacks = [call.stack() for call in trace.calls("-N leaf") if call.name in ("spin", "after")]
    assert stacks == [[MAIN, "spin"], [MAIN, "after"]] * 30
    assert trace.counts()["handler"] == 30


@on("3.8", "system", "3.14")
def test_child_processes_are_traced(python):
    python.write("def helper(): pass\nhelper()", "child.py")
    source = """
        import multiprocessing, os, subprocess, sys
        def leaf(): pass
        def job(): leaf()
        def forks():
            if os.fork() == 0:
                leaf()
                os._exit(0)
            os.wait()
        if __name__ == "__main__":
            forks()
            for method in "fork", "spawn":
                process = multiprocessing.get_context(method).Process(target=job)
                process.start()
                process.join()
            subprocess.run([sys.executable, "child.py"], check=True)
    """
    calls = python.trace(source, "--no-libcall").calls()
    leaves = [call for call in calls if call.name in ("leaf", "helper")]
    assert [call.stack()[-2:] for call in leaves] == [
        ["leaf"],  # Replay has no entries for the calls that a child inherits.
        ["job", "leaf"],
        ["job", "leaf"],
        [MAIN, "helper"],
    ]
    assert len({call.tid for call in leaves} | {calls[0].tid}) == 5


def test_tracing_keeps_nothing_alive_and_names_short_lived_code(python):
    source = """
        import gc, sys, weakref
        class Thing: pass
        def use(thing): return [thing].pop()
        thing = Thing(); alive = weakref.ref(thing); use(thing); del thing
        print(alive(), sys.getprofile(), sys.gettrace())
        for i in range(300):
            scope = {"__name__": "__main__"}
            exec(f"def made_{i % 3}(): pass\\nmade_{i % 3}()", scope)
        code = weakref.ref(scope.pop("made_2").__code__)
        gc.collect()
        print(code())
    """
    trace = python.trace(source, "-A use@arg1 -R use@retval")
    assert trace.run.stdout == "None None None\nNone\n"
    assert [trace.counts()[f"made_{i}"] for i in range(3)] == [100] * 3


def test_cprofile_works_beside_it(python):
    source = """
        import cProfile, pstats
        def leaf(): len("")
        def profiled():
            profile = cProfile.Profile()
            profile.enable()
            leaf(); leaf()
            profile.disable()
            return profile
        stats = pstats.Stats(profiled()).stats
        print(sorted((key[2], value[0]) for key, value in stats.items()))
        leaf()
    """
    trace = python.trace(source)
    assert "('leaf', 2)" in trace.run.stdout
    leaves = [call for call in trace.calls() if call.name == "leaf"]
    assert [call.stack() for call in leaves] == [[MAIN, "profiled", "leaf"]] * 2 + [[MAIN, "leaf"]]
    assert str(leaves[-1]) == "leaf{builtins.len}"
    # Where cProfile takes the hook for built-ins, the trace says so.
    assert (str(leaves[0]) == "leaf") == ("profiler" in trace.view("report").stderr)


def test_a_profile_function_hears_what_it_would_untraced(python):
    source = """
        import profile, sys
        def leaf(): return len("")
        def listen():
            events = []
            sys.setprofile(lambda frame, event, argument: events.append(event))
            leaf()
            sys.setprofile(None)
            return events
        print(listen(), profile.Profile().runcall(leaf))
    """
    assert "['call', 'c_call', 'c_return', 'return', 'c_call'] 0" in python.trace(source).run.stdout


@on("system")
def test_coverage_works_beside_it(python, box):
    python.write("def used():\n    len('')\ndef unused():\n    pass\nused()")
    trace = box.transparent("", SYSTEM, "-m", "coverage", "run", "run.py")
    assert under(trace, "used") == "used{builtins.len}"
    report = box.run(SYSTEM, "-m", "coverage", "report", "-m").ok().stdout
    assert re.search(r"run.py +5 +1 +80% +4\n", report)


@pytest.mark.parametrize("flags", [["-I", "-S"], ["-X", "dev"]])
def test_the_interpreter_may_have_any_flags(python, flags):
    assert python.trace("def f(): pass\nf()", flags=flags).tree() == MAIN + "{f}"


FILTERED = """
    import math, time
    def leaf(): math.sqrt(2)
    def slow(): time.sleep(0.06)
    def inner(): leaf()
    def outer(): inner(); slow()
    leaf(); outer()
"""


@on("system", "3.14")
@pytest.mark.parametrize(
    "options, tree",
    [
        ("-F inner", "inner{leaf{math.sqrt}}"),
        ("-N outer --no-libcall", MAIN + "{leaf}"),
        ("-F outer -D 2", "outer{inner slow}"),
        ("-F outer -U inner -N time.sleep", "outer{leaf{math.sqrt} slow}"),
        ("-F outer -t 50ms", "outer{slow{time.sleep}}"),
        ("-F ^l@run.py", "leaf{math.sqrt} leaf{math.sqrt}"),
        ("-C inner", MAIN + "{outer{inner}}"),
        ("-L run.py -F slow", "slow"),
        ("--no-python --force --no-libcall", ""),
    ],
)
def test_filters_apply_while_recording(python, options, tree):
    assert python.trace(FILTERED, options).tree() == tree


@on("system", "3.14")
def test_calls_beyond_the_stack_limit_are_counted(python):
    source = """
        import posixpath
        def down(n): return down(n - 1) if n else (len(""), posixpath.isabs(""))
        def after(): pass
        down(2); down(9); after()
    """
    trace = python.trace(source, "--max-stack 4")
    assert trace.tree() == MAIN + "{down{down{down}} down{down{down}} after}"
    assert "nested deeper than 4" in trace.run.stderr


@on("system", "3.14")
def test_deep_recursion_does_not_overflow_the_stack(python):
    source = """
        import sys
        sys.setrecursionlimit(10**6)
        def down(n): return n and 1 + down(n - 1)
        def after(): pass
        print(down(100_000)); after()
    """
    trace = python.trace(source, "--no-libcall")
    assert trace.tree("-D 2") == MAIN + "{down after}"
    assert ("C stack" in trace.run.stderr) == (python.version == "system")


@on("3.8", "3.14")
def test_source_lines_are_those_of_the_definitions(python):
    python.write("\n\ndef helper(): pass", "tools.py")
    trace = python.trace("import tools\ndef f(): tools.helper()\nf()", "--srcline")
    replay = trace.replay("--srcline -F ^f$")
    assert re.search(r"f\(\) \{ /\* \S*run.py:2 \*/\n.*tools.helper\(\); /\* \S*tools.py:3", replay)


@on("system", "3.14t")
def test_a_crash_shows_the_python_frames(python):
    source = "import ctypes\ndef reads():\n    ctypes.string_at(8)\ndef outer(): reads()\nouter()"
    trace = python.trace(source, status=139)
    frames = r"#\d+ +reads at \S*run.py:2\n +#\d+ +outer at \S*run.py:4\n +#\d+ +__main__.<module>"
    assert re.search(frames, trace.run.stderr), trace.run.stderr
    assert re.search(frames, trace.view("info").stdout)


@on("system")
def test_the_program_is_the_code_that_is_not_installed(python, box):
    box.run(SYSTEM, "-m", "venv", "--without-pip", "app/env").ok()
    (packages,) = box.path.glob("app/env/lib/*/site-packages")
    for directory, name in (packages, "installed"), ("app", "own"), ("elsewhere", "far"):
        python.write("def inner(): pass\ndef outer(): inner()", f"{directory}/{name}.py")
    source = f"""\
        #!{box.path}/app/env/bin/python
        import installed, own, far
        def work(): installed.outer(); own.outer(); far.outer()
        work()
    """
    python.write(source, "app/tool").chmod(0o755)
    trace = box.transparent("", "app/tool", env={"PYTHONPATH": "elsewhere"})
    assert under(trace, "work") == "work{installed.outer own.outer{own.inner} far.outer{far.inner}}"
    assert [call.name for call in trace.calls() if not call.parent] == [MAIN]


@on("3.8", "system")
def test_a_package_that_is_run_is_the_program_though_it_is_installed(python, box):
    python.write("def helper(): pass", "site-packages/pkg/__init__.py")
    python.write("import pkg\ndef run(): pkg.helper()\nrun()", "site-packages/pkg/__main__.py")
    path = {"PYTHONPATH": "site-packages"}
    trace = box.transparent("--no-libcall", python.program, "-m", "pkg", env=path)
    assert trace.tree() == "pkg.<module> " + MAIN + "{run{pkg.helper}}"


@on("system")
def test_odd_names_stay_text(python, box):
    script = python.write("def größe(): pass\ngröße()", "caf\udce9 \x1b[1m.py")
    trace = box.transparent("--srcline", SYSTEM, script)
    assert trace.tree() == MAIN + "{größe}"
    assert r"caf\xe9 \x1b[1m.py:1" in trace.view("replay", "--srcline").stdout


@on("3.7")
def test_an_unknown_version_is_traced_natively_with_a_warning(python):
    trace = python.trace("print(1)", "-P ^Py_Initialize")
    assert "older than 3.8" in trace.run.stderr
    assert MAIN not in trace.counts()


def values_of(trace, options=""):
    lines = trace.replay(f"-f none {options}").splitlines()
    return [line.strip() for line in lines if "<module>" not in line]


@on(*ALL_VERSIONS)
def test_values_are_recorded_without_running_the_programs_code(python):
    source = """
        def loud(*_): print("ran")
        class Thing: __repr__ = __str__ = __index__ = __float__ = __bool__ = loud
        class Count(int): __repr__ = __index__ = bit_length = loud
        def same(x): return x
        def mixed(a, b=2, *rest, key="k", **more): return (lambda: a)()
        def counts(n):
            yield (lambda: n)()
        def fails(x): raise KeyError
        def work():
            for x in (-7, 2.5, True, None, "é\\n", "x" * 200, 2**70, 1j, Thing(), Count(3), [1]):
                same(x)
            same(Count(2**70)); same(2**9000)
            mixed("a"); next(counts(255))
            try: fails(b"")
            except KeyError: pass
        work()
    """
    names = "^(same|mixed|fails)$"
    options = f"--no-libcall -F '{names}' -F counts -D 1 -A '{names}' -R . -A counts@arg1/x"
    lines = values_of(python.trace(source, options + " -N lambda"))
    same = ["-7", "2.500000", "True", "None", '"é\\n"', f'"{"x" * 95}..."', f"<int {2**70}>"]
    same += ["<complex 1j>", "<Thing>", "3", "<list>", "<Count>", "<int>"]
    assert lines[: len(same)] == [f"same({x}) = {x};" for x in same]
    assert lines[len(same)] == 'mixed("a", 2, "k", <tuple>, <dict>) = "a";'
    assert lines[len(same) + 1] == "counts(0xff) = 255;"
    assert lines[-1] == "fails(<bytes>);"


@on("system", "3.14")
def test_values_share_the_fate_of_their_call_under_a_time_filter(python):
    source = "import time\ndef nap(s): time.sleep(s); return s > 0\nnap(0); nap(0.06); nap(0)"
    trace = python.trace(source, "-a -t 50ms")
    assert values_of(trace) == ["nap(0.060000) {", "time.sleep();", "} = True; /* nap */"]


@on("3.14")
def test_a_subinterpreter_runs_untraced_with_a_warning(python):
    source = """
        from concurrent import interpreters
        def after(): pass
        other = interpreters.create()
        other.exec("def inside(): print(1)\\ninside()")
        other.close(); after()
    """
    trace = python.trace(source, "--no-libcall")
    assert trace.tree() == MAIN + "{after}"
    assert "subinterpreters are not traced" in trace.run.stderr


@on("system", "3.14")
def test_calls_are_counted_as_lost_while_no_descriptor_is_free(python):
    source = """
        from resource import RLIMIT_NOFILE, setrlimit
        def f(): pass
        setrlimit(RLIMIT_NOFILE, (3, 100)); f(); f()
        setrlimit(RLIMIT_NOFILE, (100, 100)); f()
    """
    trace = python.trace(source, "--no-libcall")
    assert trace.tree() == MAIN + "{f}"
    assert "up to 2 Python calls went unrecorded" in trace.run.stderr
