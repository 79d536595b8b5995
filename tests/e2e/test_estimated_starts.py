"""Every view marks the one call of a recorded sample whose hook was resting."""

import json
import re

import pytest

from bench.environment import MIXTRACE, SOURCE
from html_page import data_of
from support import Trace
from viewers import export, query_perfetto

SAMPLE = SOURCE / "tests" / "samples" / "format-1" / "sampled"
NOTE = "the start time is an estimate for 1 call"
SCRIPTS = {
    "py": "def uftrace_exit(call):\n  if call.get('estimated_start'): print(call['name'])",
    "lua": "function uftrace_exit(call) if call.estimated_start then print(call.name) end end",
}


@pytest.fixture
def trace(box):
    return Trace(box, SAMPLE, None)


@pytest.mark.parametrize(
    ("command", "row", "count"),
    [
        ("replay", r"\|   step\(\); /\* estimated start \*/", 1),
        ("replay --no-merge", r"\|   step\(\) \{ /\* estimated start \*/", 1),
        ("replay --flat", r"==> .* ip \(step\), time \(\d+\) /\* estimated start \*/", 1),
        ("dump", r"\[entry\] step\(\w+\) depth: 1 \(estimated start\)", 1),
        ("dump --timing", r'"step \(estimated start\)" [\d.]+', 2),
    ],
)
def test_lists_of_calls_mark_its_row(trace, command, row, count):
    result = trace.view(*command.partition(" ")[::2])
    assert len(re.findall(f"{row}$", result.stdout, re.M)) == count
    assert result.stdout.count("estimated") == count
    assert NOTE in result.stderr


@pytest.mark.parametrize(
    "command",
    ["report", "report --task", "graph", "dump --flame-graph", "dump --speedscope -o out.json"],
)
def test_other_views_count_it_in_a_note(trace, command):
    assert NOTE in trace.view(*command.partition(" ")[::2]).stderr


def test_chrome(trace):
    events = json.loads(trace.view("dump", "--chrome").stdout)["traceEvents"]
    marked = [event for event in events if event.get("args", {}).get("estimated_start")]
    assert [(event["name"], event["ph"]) for event in marked] == [("step", "B")]


def test_perfetto(trace):
    file, _ = export(trace, "--perfetto", "out.pftrace")
    query = """select json_quote(name) from slice
               where extract_arg(arg_set_id, 'debug.entry') = 'estimated'"""
    assert query_perfetto(trace.box, file, query) == [["step"]]


def test_otf2(box, trace):
    trace.view("dump", "--otf2 archive")
    text = box.run("otf2-print", "archive/traces.otf2").ok().stdout
    assert re.findall(r'ENTER .*"(\w+)".*\n.*"entry".*"estimated"', text) == ["step"]


def test_the_export_to_uftrace_has_a_note(box, trace):
    trace.view("dump", "--uftrace old.data")
    assert NOTE in (box.path / "old.data" / "note.txt").read_text()


def test_the_timeline_of_the_page(trace):
    data = data_of(export(trace, "--html", "page.html")[0])
    slices = data["timeline"]["lanes"][0]["slices"]
    remarks = [
        (data["names"][row["name"]]["text"], row["remark"]) for row in slices if "remark" in row
    ]
    assert remarks == [("step", "estimated start")]
    assert any(NOTE in caveat for caveat in data["caveats"])


def test_the_tui(tmux):
    tmux.mixtrace(f"tui -d {SAMPLE}")
    tmux.await_text("step [estimated start]")
    tmux.press("R")
    tmux.await_text("SELF TIME", "step [estimated start]")
    tmux.press("T")
    tmux.await_text("step(); [estimated start]")


@pytest.mark.parametrize("language", SCRIPTS)
def test_scripts(box, trace, language):
    (box.path / f"marks.{language}").write_text(SCRIPTS[language])
    assert trace.view("script", f"-S marks.{language}").stdout.split() == ["step"]


def test_the_python_package(box):
    code = f"""import mixtrace
for call in mixtrace.open({str(SAMPLE)!r}).calls(): print(call.name, call.beginning)"""
    env = {"PYTHONPATH": str(SOURCE / "python"), "MIXTRACE": str(MIXTRACE)}
    printed = box.run("python3", "-B", "-c", code, env=env).ok().stdout
    assert printed.splitlines() == ["main measured", "step estimated"]
