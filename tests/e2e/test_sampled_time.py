"""The time of short calls, which `record -t` samples, in every view that sums up."""

import json
import re
import sys
from collections import Counter

import pytest

from bench.environment import MIXTRACE, SOURCE
from kernel_rows import is_scheduler_event
from viewers import record_job

sys.path.insert(0, str(SOURCE / "python"))
import mixtrace  # noqa: E402

# No pre-emption makes a short call last this long, so main is the only kept call.
OPTIONS = "-P. --no-libcall -t 10s -T main@trace"
NOTE = (
    r"calls shorter than 10 s were sampled .* \d+% of the time is an estimate from [\d,]+ samples"
)


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("sampled_time.c", "-O2 -pthread")


@pytest.fixture(scope="module")
def trace(module_box, app):
    return module_box.transparent(OPTIONS, app, "3")


@pytest.fixture(scope="module")
def job(module_box):
    app = module_box.compile("sampled_ranks.c", "-O2", compiler="mpicc.openmpi", name="ranks")
    return record_job(module_box, 2, "-P. -t 100ms", app)


def rows(trace, options=""):
    return json.loads(trace.view("report", f"--format=json {options}").stdout)


def by_name(trace, options=""):
    found = rows(trace, options)
    return {row["function"]: row for row in found if not is_scheduler_event(row["function"])}


def test_report_has_the_short_calls_of_every_thread(trace):
    found = by_name(trace)
    assert 2 < found["push"]["self_ns"] / found["deposit"]["self_ns"] < 4.5
    assert 0.5 < found["radiate"]["self_ns"] / found["deposit"]["self_ns"] < 2
    for name in "push", "deposit", "step", "worker", "radiate":
        assert (found[name]["calls"], found[name]["sampled_ns"]) == (0, found[name]["total_ns"])
    assert re.search(NOTE, trace.view("report").stderr)


def test_kept_calls_keep_their_totals_and_are_alone_on_request(trace):
    assert trace.tree() == "main"
    for options in "--no-samples", "-t 1ms":
        (kept,) = rows(trace, options)
        assert (kept["function"], kept["calls"], kept["sampled_ns"]) == ("main", 1, 0)
        assert kept["total_ns"] == by_name(trace)["main"]["total_ns"]
        assert "self times include those calls" in trace.view("report", options).stderr


def test_a_thread_without_kept_calls_has_its_time(trace):
    (worker,) = (row for row in rows(trace, "--task") if row["calls"] == 0)
    assert worker["sampled_ns"] == worker["total_ns"] >= by_name(trace)["radiate"]["total_ns"]
    assert "radiate" in by_name(trace, f"--tid {worker['tid']}")
    assert "push" not in by_name(trace, f"--tid {worker['tid']}")


def test_filters_apply_to_sampled_frames(trace):
    whole = by_name(trace)
    assert by_name(trace, "-F push") == {"push": whole["push"]}
    assert set(whole) - set(by_name(trace, "-N step")) == {"step", "push", "deposit"}
    assert set(by_name(trace, "-C deposit")) == {"main", "step", "deposit"}
    assert set(by_name(trace, "-F main -D 2")) == {"main", "step"}


def test_trees_have_them_under_their_callers(trace):
    graph = trace.view("graph", "push").stdout
    assert re.findall(r"\[\d\] (\w+)", graph) == ["main", "step", "push"]
    assert graph.endswith(" : (0) push\n\n")
    flame = trace.view("dump", "--flame-graph --sample-time 1ns")
    counts = dict(line.rsplit(" ", 1) for line in flame.stdout.splitlines())
    assert int(counts["main;step;push"]) == by_name(trace)["push"]["self_ns"]
    assert "worker;radiate" in counts
    assert re.search(NOTE, flame.stderr)
    assert '"step" -> "deposit" [xlabel = "0"]' in trace.view("dump", "--graphviz").stdout


def test_the_tui_has_them(tmux, trace):
    tmux.mixtrace(f"tui -d {trace.directory}")
    tmux.await_text("(0) step", "(0) push", "(0) radiate")


def test_the_page_has_them(page, trace):
    page.open(trace)
    assert {"step", "push", "radiate"} <= set(page.frames())
    calls_mean_longest = {row[0]: row[-3:] for row in page.rows("#functions")}
    assert calls_mean_longest["push"] == ["0", "", ""]
    assert re.search(NOTE, page.text("#caveats").lower())


def test_the_package_has_them(trace, monkeypatch):
    monkeypatch.setenv("MIXTRACE", str(MIXTRACE))
    opened = mixtrace.open(trace.directory)
    with pytest.warns(mixtrace.TraceWarning):
        report, tree, kept = opened.report(), opened.tree(), opened.select(samples=False).report()
    assert {row.name: (row.self_ns, row.sampled_ns) for row in report} == {
        row["function"]: (row["self_ns"], row["sampled_ns"]) for row in rows(trace)
    }
    assert [tree[node.parent].name for node in tree if node.name == "push"] == ["step"]
    assert [row.name for row in kept if not is_scheduler_event(row.name)] == ["main"]


def test_diff_finds_the_function_that_gained(box, app, trace):
    faster = box.record(OPTIONS, app, "1")
    found = by_name(trace, f"--diff {faster.directory} -f self")
    assert -0.85 < found["push"]["diff_self_ns"] / found["push"]["base_self_ns"] < -0.45


def test_diff_compares_like_with_like(box, app, trace):
    without = box.record(f"{OPTIONS} --no-samples", app, "0", data="without")
    assert set(by_name(trace, f"--diff {without.directory}")) == {"main"}
    assert "kept calls alone" in trace.view("report", f"--diff {without.directory}").stderr
    whole = box.record("-P. --no-libcall", app, "1", data="whole")
    assert by_name(trace, f"--diff {whole.directory}")["push"]["other_calls"] == 4000


def test_page_faults_count_for_the_code_that_caused_them(box, app):
    touched = box.record(OPTIONS, app, "touch")
    found = by_name(touched, "-f +sys")
    assert found["main"]["sys_ns"] >= found["touch"]["sys_ns"] > found["touch"]["total_ns"] / 4
    assert found["touch"]["sys_ns"] > found["deposit"]["sys_ns"]


def test_ranks_and_waits_blame_the_short_call(job):
    refine = by_name(job, "--ranks --avg-self")["refine"]
    assert (refine["ranks"], refine["max_rank"], refine["sampled_ns"]) == (1, 1, refine["mean_ns"])
    blame = Counter()
    for row in rows(job, "--waits"):
        if row["function"] == "MPI_Barrier":
            blame[row["cause_rank"], row["cause_function"]] += row["wait_ns"]
    assert blame[1, "refine"] > blame[1, "solve"]
    assert "refine" not in job.view("report", "--waits --no-samples").stdout


@pytest.mark.parametrize("words", ["report", "report --ranks", "report --waits", "graph"])
def test_a_team_of_readers_finds_the_same(job, words):
    command = [MIXTRACE, *words.split(), "-d", job.directory]
    together = job.box.run("mpirun.openmpi", "-n", 2, *command).ok()
    assert together.stdout == job.box.run(*command).ok().stdout
