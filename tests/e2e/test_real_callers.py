"""Functions that must see their real caller have a measured end and a result all the same."""

import json
import re

import pytest

from bench.environment import SOURCE
from support import C_COMPILERS


def build(box, flags, compiler="gcc"):
    (box.path / "plugins").mkdir()
    plugin = SOURCE / "tests/cases/dlopen-duration/plugin.c"
    box.compile(plugin, "-shared -fPIC", name="plugins/libplugin.so")
    runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"
    return box.compile("real_callers.c", f"{flags} -g -ldl {runpath}", compiler=compiler)


def totals(trace):
    found = json.loads(trace.view("report", "--format=json").stdout)
    return {row["function"]: row["total_ns"] for row in found}


def measured(box):
    lines = reversed((box.path / "measured").read_text().splitlines())
    return {name: int(time) for name, time in map(str.split, lines)}


@pytest.mark.parametrize("compiler", C_COMPILERS)
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-plt"])
def test_each_ends_where_it_returns(box, compiler, flags):
    trace = box.transparent("-P. -U clock_gettime@plt", build(box, flags, compiler))
    assert trace.run.stdout == "1 1 7\n"
    assert "exit time is an estimate" not in trace.view("report").stderr
    found = totals(trace)
    for name, most in measured(box).items():
        assert found[name] <= most * 1.01 + 1000, name
    assert 100e6 <= found["dlopen"] <= found["load"]
    assert "load{dlopen}" in trace.tree()


def test_each_shows_its_result(box):
    options = "-P. -R who_calls|_setjmp|getcontext@retval/i32 -R load|dlopen@retval/p"
    app = build(box, "-O2")
    text = box.transparent(options, app).replay()
    for line in (
        "who_calls() = 41;",
        "getcontext() = 0;",
        "_setjmp() = 0;",
        "} = 7; /* _setjmp */",
    ):
        assert line in text
    assert re.search(r"dlopen\(\) = (0x\w+);\n.*\} = \1; /\* load \*/", text)
    text = box.transparent("-P. -a", app).replay()
    assert "_setjmp() = 0;" in text and "getcontext() = 0;" in text


@pytest.mark.parametrize("options", ["-t 1ms", "-t 1ms --no-samples", "-P .@libc.so -t 1ms", "-l"])
def test_dlopen_is_exact_beside_resting_hooks_and_others(box, options):
    trace = box.transparent(f"-P. {options}", build(box, "-O2"), *["hot"] * ("-t" in options))
    assert "patches" not in trace.run.stderr
    assert 100e6 <= totals(trace)["dlopen"] <= measured(box)["load"] * 1.01
    assert "exit time is an estimate" not in trace.view("report").stderr
