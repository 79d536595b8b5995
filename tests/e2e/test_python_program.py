"""Which Python code is the program's, and how its libraries and imports are named."""

import pytest

from pythons import ALL_VERSIONS, SYSTEM, on, under

MAIN = "__main__.<module>"
FIND = "importlib._bootstrap._find_and_load"
NESTED = "def inner(): pass\ndef outer(): inner()"
INSTALLED = {"PYTHONPATH": "site-packages"}


@on("system")
def test_code_is_installed_by_where_it_really_is(python, box):
    for file in "src/by_path.py", "src/by_link/__init__.py", "store/linked.py", "target/put.py":
        python.write(NESTED, file)
    python.write("put.py,sha256=0,1\n", "target/put-1.0.dist-info/RECORD")
    python.write(NESTED, "target/beside.py")
    python.write(f"{box.path}/src", "site-packages/editable.pth")
    (box.path / "site-packages/by_link").symlink_to(box.path / "src/by_link")
    (box.path / "site-packages/linked.py").symlink_to(box.path / "store/linked.py")
    source = """
        import site; site.addsitedir("site-packages")
        import by_path, by_link, linked, put, beside
        def work():
            for module in by_path, by_link, linked, put, beside: module.outer()
        work()
    """
    script = python.write(source, "scripts/run.py")
    trace = box.transparent("", SYSTEM, script, env={"PYTHONPATH": "target"})
    assert under(trace, "work") == (
        "work{by_path.outer{by_path.inner} by_link.outer{by_link.inner} linked.outer put.outer "
        "beside.outer{beside.inner}}"
    )


@on("system")
def test_what_plain_pytest_runs_is_the_program(python, box):
    python.write(NESTED, "src/solver.py")
    python.write("import solver\ndef test_it(): solver.outer()", "tests/test_solver.py")
    launcher = python.write("import pytest\nraise SystemExit(pytest.console_main())", "bin/pytest")
    settings = {"PYTHONPATH": "src", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    trace = box.record("", SYSTEM, launcher, "tests", env=settings)
    trace.run.ok()
    assert under(trace, "test_solver.test_it") == "test_solver.test_it{solver.outer{solver.inner}}"


@on("3.8", "system", "3.14")
@pytest.mark.parametrize("options", ["-P.", "-P. -t 20ms", "-P '.*' -U unused", "-P nap"])
def test_patching_everything_means_the_script_and_not_the_interpreter(python, options):
    source = "import time\ndef unused(): pass\ndef nap(): time.sleep(0.03)\nnap(); unused()"
    trace = python.trace(source, options)
    names = {call.name for call in trace.calls()}
    assert names - {"unused"} == {MAIN, "nap", "time.sleep"}
    assert "WARN" not in trace.run.stderr


@on("system")
@pytest.mark.parametrize(
    "options, wanted",
    [
        ("-P ^Py_FinalizeEx@python", MAIN),
        ("-P. -P ^Py_FinalizeEx", MAIN),
        ("-P. --no-python", None),
    ],
)
def test_the_interpreter_is_traced_where_it_is_asked_for(python, options, wanted):
    counts = python.trace("pass", f"{options} --no-libcall", flags=["-S"]).counts()
    assert counts["Py_FinalizeEx"] == 1
    assert (MAIN in counts, "PyDict_New" in counts) == (wanted == MAIN, wanted is None)


@on(*ALL_VERSIONS)
def test_an_import_is_named_by_its_module(python):
    python.write("import hidden", "site-packages/outer/__init__.py")
    for name in "hidden", "outer/part", "outer/other", "late":
        python.write("class Thing: pass", f"site-packages/{name}.py")
    source = """
        import importlib
        def work():
            import outer.part
            from outer import other
            importlib.import_module("late")
            import _lsprof
        work()
    """
    trace = python.trace(source, env=INSTALLED)
    (work,) = (call for call in trace.calls() if call.name == "work")
    assert [str(call) for call in work.children if call.children] == [
        FIND + "{outer.<module> outer.part.<module>}",
        "importlib._bootstrap._handle_fromlist{outer.other.<module>}",
        "importlib.import_module{late.<module>}",
        FIND + "{_lsprof.<module>}",  # An extension module.
    ]


def test_all_library_calls_start_at_the_script(python):
    trace = python.trace("import colorsys, _lsprof", "-l")
    assert trace.calls()[0].name == MAIN
    counts = trace.counts()
    assert (counts["colorsys.<module>"], counts["_lsprof.<module>"]) == (1, 1)
    assert not [name for name in counts if name.startswith(("site.", "_frozen"))]


@on(*ALL_VERSIONS)
def test_a_decorator_does_not_hide_the_name(python):
    library = """
        import functools, time
        def checked(f):
            def complain(): pass
            @functools.wraps(f)
            def wrapper(*args, **kwargs): complain(); return f(*args, **kwargs)
            return wrapper
        def careless(f): return lambda *args, **kwargs: f(*args, **kwargs)
        @checked
        def solve(): pass
        @careless
        @checked
        def plot(): pass
        class Mesh:
            @checked
            def refine(self): pass
        nap = checked(time.sleep)
        class Counted:
            def __init__(self, f): functools.update_wrapper(self, f)
            def __call__(self): self.__wrapped__()
        @Counted
        def load(): pass
    """
    python.write(library, "site-packages/lib.py")
    source = """
        import functools, lib
        @lib.checked
        def own(): pass
        @lib.Counted
        def save(): pass
        @functools.lru_cache(None)
        def cached(): pass
        def work(mesh):
            for _ in range(2): lib.solve(); lib.plot(); mesh.refine(); lib.nap(0); own()
            cached(); cached(); lib.load(); save()
        work(lib.Mesh())
    """
    once = "lib.solve lib.plot lib.Mesh.refine time.sleep lib.checked.<locals>.wrapper{own}"
    assert under(python.trace(source, env=INSTALLED), "work") == (
        f"work{{{once} {once} cached lib.load save.__call__{{save}}}}"
    )


@on("3.8", "3.9", "3.10", "system")
def test_methods_carry_their_class(python):
    source = """
        class Fields:
            def advance(self): pass
            class Cell:
                @property
                def size(self): pass
                @size.setter
                def size(self, value): (lambda: 0)()
        class Particles:
            def advance(self): pass
        def work(cell): Fields().advance(); Particles().advance(); cell.size = cell.size
        work(Fields.Cell())
    """
    assert under(python.trace(source), "work") == (
        "work{Fields.advance Particles.advance Fields.Cell.size "
        "Fields.Cell.size{Fields.Cell.size.<locals>.<lambda>}}"
    )


@on(*ALL_VERSIONS)
def test_a_decorator_of_any_shape_does_not_hide_the_name(python):
    library = """
        import functools
        def log(): pass
        def checked(f, before=log):
            @functools.wraps(f)
            def wrapper(grid): before(); return f(grid)
            return wrapper
        @checked
        def solve(grid): pass
        @checked
        def plot(grid): pass
        class Mesh:
            @checked
            def refine(self): pass
    """
    python.write(library, "site-packages/lib.py")
    source = """
        import lib
        def work(mesh): refine = mesh.refine; refine(); lib.solve(1); lib.plot(1); lib.solve(2)
        work(lib.Mesh())
    """
    expected = "work{lib.Mesh.refine lib.solve lib.plot lib.solve}"
    assert under(python.trace(source, env=INSTALLED), "work") == expected


@on(*ALL_VERSIONS)
def test_the_generated_methods_of_a_dataclass_carry_their_class(python):
    source = """
        from dataclasses import dataclass
        @dataclass
        class Cell: size: int = 0
        @dataclass
        class Patch: size: int = 0
        class Ghost(Patch): pass
        def work(): Cell() == Ghost(); Patch()
        work()
    """
    expected = "work{Cell.__init__ Patch.__init__ Cell.__eq__ Patch.__eq__ Patch.__init__}"
    assert under(python.trace(source), "work") == expected
