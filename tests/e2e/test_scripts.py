"""Scripts in Python and Lua, on a recording and while recording."""

import ast
import re

import pytest

from bench.environment import SOURCE
from kernel_rows import without_scheduler_rows
from support import await_condition

SAMPLES = SOURCE / "tests" / "samples"

ECHO_PY = """
def uftrace_begin(ctx): print(("begin", ctx))
def uftrace_entry(ctx): print(("entry", ctx))
def uftrace_exit(ctx): print(("exit", ctx))
def uftrace_event(ctx): print(("event", ctx))
def uftrace_end(): print(("end", {}))
"""

# Prints the same Python literals, with every table as a tuple.
ECHO_LUA = """
local function text(value)
  if type(value) == "string" then return string.format("%q", value) end
  if type(value) == "boolean" then return value and "True" or "False" end
  if type(value) == "number" then return string.format("%.17g", value) end
  local items = ""
  for _, item in ipairs(value) do items = items .. text(item) .. "," end
  return "(" .. items .. ")"
end
local function echo(kind)
  return function(ctx)
    local items = ""
    for key, item in pairs(ctx or {}) do items = items .. text(key) .. ":" .. text(item) .. "," end
    print("(" .. text(kind) .. ", {" .. items .. "})")
  end
end
uftrace_begin, uftrace_end = echo("begin"), echo("end")
uftrace_entry, uftrace_exit, uftrace_event = echo("entry"), echo("exit"), echo("event")
"""
LANGUAGES = pytest.mark.parametrize("language", ["py", "lua"])


def write_echo(box, language, python="", lua=""):
    script = box.path / f"my-echo.{language}"
    script.write_text(python + ECHO_PY if language == "py" else lua + ECHO_LUA)
    return script


def callbacks(result):
    return [ast.literal_eval(line) for line in result.stdout.splitlines() if line.startswith("(")]


def outline(result):
    """Like `main{leaf{}}`."""
    marks = {"entry": "{name}{{", "exit": "}}"}
    return "".join(marks.get(kind, "").format(**ctx) for kind, ctx in callbacks(result))


def on_sample(box, name, script, *words, **how):
    return box.mixtrace("script", "-d", SAMPLES / name / "trace", "-S", script, *words, **how)


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("call_tree.c", "-O0")


@LANGUAGES
def test_callbacks_get_the_contexts_of_uftrace(box, language):
    seen = callbacks(on_sample(box, "tree", write_echo(box, language), "-F", "nap", "a", "-b").ok())
    kind, begin = seen[0]
    assert (kind, begin["record"], begin["cmds"]) == ("begin", False, ("a", "-b"))
    assert re.fullmatch(r"v\d[\w.+]+ \( .*python3 luajit.* \)", begin["version"])
    nap = {"tid": 11691, "depth": 0, "address": 0x558DFC22922D, "name": "nap"}
    asleep = {"tid": 11691, "depth": 0, "address": 200002, "name": "linux:sched-out"}
    in_lua = {"duration": 0}
    assert " ".join(kind for kind, _ in seen[1:]) == "entry entry event event exit exit end"
    assert seen[1][1] == nap | {"timestamp": 398724723981} | (in_lua if language == "lua" else {})
    assert seen[3][1] == asleep | {"timestamp": 398724746644} | (
        in_lua if language == "lua" else {"args": ""}
    )
    assert seen[6][1] == nap | {"timestamp": 398726874169, "duration": 2150188}


@LANGUAGES
def test_values_arrive_with_their_types(box, language):
    script = write_echo(box, language)
    seen = callbacks(on_sample(box, "shapes", script).ok())
    values = {(kind, ctx.get("name")): ctx.get("args", ctx.get("retval")) for kind, ctx in seen}
    assert values["entry", "geo::tag"] == ("lid", "x", 4, "struct: Pt{}")
    assert values["entry", "geo::twice"] == ((2**64 - 21,) if language == "py" else (-21,))
    assert values["exit", "geo::Box::area"] == 4.5
    assert values["exit", "geo::Box::Box"] is None
    bare = callbacks(on_sample(box, "shapes", script, "--no-args").ok())
    assert not any({"args", "retval"} & set(ctx) for kind, ctx in bare if kind != "event")


@LANGUAGES
def test_a_script_can_choose_its_functions(box, language):
    script = write_echo(
        box, language, 'UFTRACE_FUNCS = ["leaf", "^lo"]', 'UFTRACE_FUNCS = {"leaf", "^lo"}'
    )
    assert outline(on_sample(box, "tree", script).ok()) == "load{leaf{}}leaf{}"
    assert outline(on_sample(box, "tree", script, "-N", "work").ok()) == "load{leaf{}}"
    assert outline(on_sample(box, "tree", script, "--match=simple").ok()) == "leaf{}leaf{}"


def test_a_python_script_is_a_module_beside_its_neighbours(box):
    (box.path / "tools").mkdir()
    (box.path / "tools" / "helper.py").write_text("WORD = 'größe'")
    (box.path / "tools" / "my tool.py").write_bytes(
        b"\xef\xbb\xbfimport helper, ctypes\r\ndef uftrace_end(): print(__name__, helper.WORD)\r\n"
    )
    result = on_sample(box, "tree", "tools/my tool.py", env={"LC_ALL": "C"})
    assert result.ok().stdout == "my tool größe\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.py", "def uftrace_entry(ctx): ctx['oops']\ndef uftrace_end(): print('ended')"),
        (
            "s.lua",
            "function uftrace_entry() error('oops') end function uftrace_end() print('ended') end",
        ),
    ],
)
def test_a_failing_callback_is_reported_once_and_fails_the_command(box, app, name, text):
    (box.path / name).write_text(text)
    result = on_sample(box, "tree", name)
    assert (result.status, result.stdout) == (1, "ended\n")
    assert result.stderr.count("ERROR: uftrace_entry") == 1
    assert "oops" in result.stderr
    assert "13 times" in result.stderr

    trace = box.record(f"-P. --no-libcall -S {name}", app)
    assert trace.run.status == 1
    assert trace.tree() == "main{load{leaf} work{nap leaf}}"


def test_a_script_may_stop_early_with_a_status(box):
    (box.path / "s.py").write_text(
        "import sys\ndef uftrace_entry(c): print(c['name']); sys.exit(7)"
    )
    result = on_sample(box, "tree", "s.py")
    assert (result.status, result.stdout) == (7, "__monstartup\n")


def test_a_script_that_does_not_load_costs_no_run_and_no_trace(box, app):
    for name in ("bad.py", "bad.lua", "bad.sh"):
        (box.path / name).write_text("this is ( nonsense")
    trace = box.record("-P. --no-libcall", app)
    for name in ("bad.py", "bad.lua", "bad.sh", "missing.py"):
        for result in (on_sample(box, "tree", name), box.record(f"-P. -S {name}", app).run):
            assert (result.status, result.stdout) == (255, "")
            assert name in result.stderr
    assert box.mixtrace("script", "-d", trace.directory).status == 255
    assert trace.counts()["leaf"] == 2
    assert not (box.path / "trace.data.old").exists()


@pytest.mark.parametrize(("language", "library"), [("py", "PYTHON"), ("lua", "LUAJIT")])
@pytest.mark.parametrize("file", ["/no/such.so", "libm.so.6"])
def test_a_missing_interpreter_is_a_warning_first(box, language, library, file):
    env = {f"MIXTRACE_LIB{library}": file}
    result = on_sample(box, "tree", write_echo(box, language), env=env)
    assert result.status == 255
    assert result.stderr.startswith("WARN:")


@LANGUAGES
def test_while_recording_the_script_sees_the_calls_that_the_time_filter_drops(box, app, language):
    trace = box.record(f"-P. --no-libcall -t 50ms -S {write_echo(box, language)}", app, "0")
    seen = callbacks(trace.run.ok())
    assert trace.run.stdout.startswith("(")
    assert (seen[0][1]["record"], seen[0][1]["cmds"]) == (True, (str(app), "0"))
    assert outline(trace.run) == "main{load{leaf{}}work{nap{}leaf{}}}"
    entry, leave = (ctx for _, ctx in seen if ctx.get("name") == "nap")
    assert leave["timestamp"] - entry["timestamp"] == leave["duration"] > 100_000_000
    assert entry["depth"] == leave["depth"] == 2
    assert seen[-1][0] == "end"
    assert trace.tree() == "main{work{nap}}"
    assert "50 ms" in trace.view("info").stdout


@pytest.mark.parametrize(
    "options", ["-t 50ms -T load@trace", "-t 50ms -T load@time=0", "-t 50ms -C leaf -C nap", "-D 2"]
)
def test_a_script_does_not_change_what_is_recorded(box, app, options):
    (box.path / "s.lua").write_text("function uftrace_entry() end")
    plain = box.record(f"-P. --no-libcall {options}", app, data="plain")
    assert box.record(f"-P. --no-libcall {options} -S s.lua", app).tree() == plain.tree() != ""


def test_callbacks_run_while_the_program_does_and_its_open_calls_survive(box):
    app = box.compile("#include <unistd.h>\nvoid rest(void) { pause(); } int main() { rest(); }")
    (box.path / "s.py").write_text("def uftrace_entry(c): print(c['name'], c['tid'])")
    recorder = box.start(box.tracer, "record", "-P.", "--no-libcall", "-t1h", "-Ss.py", app)
    tid = await_condition(lambda: re.search(r"rest (\d+)", recorder.output()), "the callback")[1]
    box.run("kill", "-KILL", tid).ok()
    assert recorder.wait().status == 137
    assert "[1] rest\n[0] main" in box.mixtrace("replay").ok().stdout


def test_all_threads_reach_the_script_on_one_thread_and_no_call_is_lost(box):
    source = """#include <pthread.h>
        void leaf(void) {}
        void* run(void* p) { for (int i = 0; i < 20000; i++) leaf(); return p; }
        int main(void) {
          pthread_t t[2];
          for (int i = 0; i < 2; i++) pthread_create(t + i, 0, run, 0);
          for (int i = 0; i < 2; i++) pthread_join(t[i], 0);
        }"""
    (box.path / "s.py").write_text(
        "import collections, os, threading\n"
        "UFTRACE_FUNCS, calls, threads = ['leaf'], collections.Counter(), {threading.get_ident()}\n"
        "os.chdir('/')\n"
        "def uftrace_exit(c): calls[c['tid']] += 1; threads.add(threading.get_ident())\n"
        "def uftrace_end(): print(list(calls.values()), len(threads))\n"
    )
    trace = box.record("-P. -S s.py", box.compile(source, "-O0 -pthread"))
    assert trace.run.ok().stdout == "[20000, 20000] 1\n"
    assert trace.counts()["leaf"] == 40000


@LANGUAGES
@pytest.mark.parametrize("command", ["record", "live", "script --record"])
def test_a_comment_adds_options_whenever_the_command_records(box, app, language, command):
    line = " uftrace-option: -P. -F load -A leaf@arg1/i32 -R leaf@retval/i32\n"
    script = write_echo(box, language, f"#{line}# uftrace-option: -N leaf\n", f"--{line}")
    result = box.mixtrace(*command.split(), "-S", script, app).ok()
    assert outline(result) == "load{leaf{}}"
    entry, leave = (ctx for _, ctx in callbacks(result) if ctx.get("name") == "leaf")
    assert (entry["args"], leave["retval"]) == ((1,), 2)
    assert callbacks(result)[0][1]["record"] == (command != "script --record")
    assert ("leaf(1) = 2;" in without_scheduler_rows(result.stdout)) == (command == "live")
    assert "main{" in outline(on_sample(box, "tree", script))


def test_a_python_script_and_a_traced_python_do_not_meet(box):
    program = box.path / "job.py"
    program.write_text("#!/usr/bin/python3\ndef step(): pass\nstep()\n")
    program.chmod(0o755)
    trace = box.record(f"-F ^__main__ --no-libcall -S {write_echo(box, 'py')}", program)
    assert outline(trace.run.ok()) == "__main__.<module>{step{}}"
