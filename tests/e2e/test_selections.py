"""Every report obeys -r, -F, -N and --diff, or refuses them; and all count time from one zero."""

import json
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from annotated import INCLUDE
from bench.environment import MIXTRACE, SOURCE
from html_page import data_of
from kernel_rows import is_scheduler_event
from support import await_condition
from viewers import export, record_job

sys.path.insert(0, str(SOURCE / "python"))
import mixtrace  # noqa: E402

MS = 1_000_000


def rows(trace, options):
    return json.loads(trace.view("report", f"--format=json {options}").stdout)


def page_data(trace, options):
    file, _ = export(trace, f"--html {options}", "page.html")
    return data_of(file)


def package(trace, options=""):
    return mixtrace.open(trace.directory).select(*shlex.split(options))


def seconds(nanoseconds):
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}"


@pytest.fixture(autouse=True)
def program_under_test(monkeypatch):
    monkeypatch.setenv("MIXTRACE", str(MIXTRACE))


@pytest.fixture(scope="module")
def jobs(module_box):
    """A job, and one in which `solve` does twice as much."""
    app = module_box.compile("two_phases.c", f"-O0 -g {INCLUDE}", compiler="mpicc.openmpi")
    options = "-P. -t 1ms --track=mem,io,async"
    return [record_job(module_box, 2, options, app, size, data=f"{size}.data") for size in (1, 2)]


def calls_of(trace, name, options=""):
    return [call for call in package(trace, options).calls() if call.name == name]


def named(key, pattern="{}"):
    return lambda row, phase: row[key] == pattern.format(phase)


@dataclass(frozen=True)
class Report:
    options: str
    figure: str
    is_of: Callable | None  # Whether a row belongs to a phase. None if rows span both.
    refuses_range: bool = False
    tolerance: float = 0

    def figures(self, found, prefix=""):
        if self.is_of is None:
            return [sum(row[prefix + self.figure] for row in found)]
        return [
            sum(row[prefix + self.figure] or 0 for row in found if self.is_of(row, phase))
            for phase in ("load", "solve")
        ]


def sent_by_late_rank(row, phase):
    return row["from"] == (phase == "load")


def on_path(row, phase):
    return row["kind"] == "critical_path" and row["function"].startswith(phase)


REPORTS = {
    "functions": Report("", "total_ns", named("function")),
    "sampled": Report("", "sampled_ns", named("function", "{}_short"), tolerance=0.01),
    "task": Report("--task", "calls", None),
    "ranks": Report("--ranks", "max_ns", named("function")),
    "ranks-sampled": Report("--ranks", "sampled_ns", named("function", "{}_short"), tolerance=0.01),
    "waits": Report("--waits", "wait_ns", named("caller"), tolerance=1e-6),
    "critical-path": Report("--waits", "path_ns", on_path, tolerance=0.2),
    "messages": Report("--messages", "count", sent_by_late_rank),
    "mem": Report("--mem", "bytes", named("function"), refuses_range=True),
    "io": Report(
        "--io --by file",
        "calls",
        lambda row, phase: f"/{phase}.out" in (row["file"] or ""),
        refuses_range=True,
    ),
    "async": Report("--async --by site", "total_ns", named("function")),
    "regions": Report("--regions", "total_ns", named("name"), tolerance=0.01),
    "lines": Report("--lines", "self_ns", named("function", "{}_short"), tolerance=0.01),
}
SELECTIONS = ["-F", "-N", "-r timestamp", "-r elapsed", "--diff", "--diff -F"]


def options_for(selection, job):
    """Those that leave only `solve`."""
    if not selection.startswith("-r"):
        return "-N ^load" if selection == "-N" else "-F ^solve"
    start = min(call.start_ns for call in calls_of(job, "solve"))
    if selection == "-r timestamp":
        return f"-r {seconds(start)}~"
    return f"-r {start - page_data(job, '')['timeline']['zero']}ns~"


@pytest.mark.filterwarnings("ignore::mixtrace.TraceWarning")
@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("name", REPORTS)
def test_a_report_obeys_a_selection_or_refuses_it(jobs, name, selection):
    report, job = REPORTS[name], jobs[0]
    whole = report.figures(rows(job, report.options))
    assert all(whole)
    options = f"{report.options} {'' if selection == '--diff' else options_for(selection, job)}"
    if selection.startswith("--diff"):
        found = rows(job, f"{options} --diff {jobs[1].directory}")
        base, other = (report.figures(rows(each, options)) for each in jobs)
        assert report.figures(found, "base_") == base
        assert report.figures(found, "other_") == other
        assert report.figures(found, "diff_") == [b - a for a, b in zip(base, other, strict=True)]
        text = job.view("report", f"{options} --diff {jobs[1].directory}").stdout
        assert "[1] diff:" in text and re.search(r" [+-]\d", text)
    elif selection.startswith("-r") and report.refuses_range:
        result = job.box.mixtrace("report", "-d", job.directory, *shlex.split(options))
        assert (result.status, result.stdout) == (1, "")
        assert re.search(r"cannot show .* under -r: .*; choose a part .* with -F", result.stderr)
    elif report.is_of is None:
        by_function = report.figures(rows(job, options_for(selection, job)))
        assert report.figures(rows(job, options)) == by_function < whole
    else:
        solve = pytest.approx(whole[1], rel=report.tolerance)
        assert report.figures(rows(job, options)) == [0, solve]


@pytest.mark.filterwarnings("ignore::mixtrace.TraceWarning")
@pytest.mark.parametrize("selection", SELECTIONS[:4])
def test_the_page_and_the_package_obey_a_selection(jobs, selection):
    job = jobs[0]
    options = options_for(selection, job)
    data = page_data(job, options)
    del data["facts"], data["listings"]
    assert '"solve' in json.dumps(data) and not re.search(
        r'["/ ]load(_\w+|\.out)?"', json.dumps(data)
    )
    assert data["matrix"]["squares"] == [{"from": 0, "to": 1, "count": 5, "bytes": 20}]
    refusals = [topic["name"] for topic in data["topics"] if not topic["tables"]]
    assert refusals == (["mem", "io"] if selection.startswith("-r") else [])
    for topic in data["topics"]:
        assert topic["tables"] or "under -r" in topic["warnings"][0]

    totals = {row["function"]: row["total_ns"] for row in rows(job, options)}
    assert {row.name: row.total_ns for row in package(job, options).report()} == totals
    for table in package(job, options).tree(), package(job, options).calls():
        assert {row.name for row in table} & {"load", "solve"} == {"solve"}


def test_what_shows_one_trace_refuses_a_second(jobs):
    job, other = jobs
    result = job.box.mixtrace("dump", "--html", "-d", job.directory, "--diff", other.directory)
    assert result.status == 1 and "a page shows one trace" in result.stderr
    with pytest.raises(mixtrace.Error, match="cannot use --diff"):
        package(job, f"--diff {other.directory}").report()
    assert "ignoring --diff" in job.view("graph", f"--diff {other.directory}").stderr
    result = job.box.mixtrace(
        "report", "-d", job.directory, "--diff", other.directory, "-r", "1.5~"
    )
    assert result.status == 1 and "a timestamp is a moment of one run" in result.stderr


@pytest.mark.filterwarnings("ignore::mixtrace.TraceWarning")
def test_a_range_inside_a_wait_has_just_its_own_length_of_everything(jobs):
    job = jobs[0]
    request = max(rows(job, "--async -F solve"), key=lambda row: row["duration_ns"])
    sleep = max(
        (call for call in calls_of(job, "usleep", "--rank 0") if call.start_ns < request["end_ns"]),
        key=lambda call: (
            min(call.start_ns + call.total_ns, request["end_ns"])
            - max(call.start_ns, request["start_ns"])
        ),
    )
    middle = (max(sleep.start_ns, request["start_ns"]) + sleep.start_ns + sleep.total_ns) // 2
    options = f"-r {seconds(middle)}~{seconds(middle + MS)}"
    totals = {row["function"]: row["total_ns"] for row in rows(job, options)}
    assert (totals["main"], totals["solve"], totals["usleep"]) == (2 * MS, 2 * MS, MS)
    assert [row["total_ns"] for row in rows(job, f"--task {options}")] == [MS, MS]
    lives = job.view("graph", f"--task -f total {options}").stdout
    assert set(re.findall(r"(\S+ +\w+) : ", lives)) == {"1.000 ms"}
    assert [row["total_ns"] for row in rows(job, f"--regions {options}")] == [2 * MS]
    assert [row["duration_ns"] for row in rows(job, f"--async {options}")] == [MS]
    waits = rows(job, f"--waits {options}")
    assert sum(row["wait_ns"] for row in waits) == pytest.approx(MS, abs=100)
    calls = package(job, options).calls()
    assert {call.ending for call in calls if not is_scheduler_event(call.name)} == {"later"}


def test_an_mpi_function_is_selected_however_short_its_calls(jobs):
    assert [row["count"] for row in rows(jobs[0], "--messages -F MPI_Wait")] == [5, 3]


@pytest.mark.filterwarnings("ignore::mixtrace.TraceWarning")
def test_one_zero_serves_every_rank_and_the_page(jobs, page):
    job = jobs[0]
    zero = page_data(job, "")["timeline"]["zero"]
    for rank in 0, 1:
        (call,) = calls_of(job, "solve", f"--rank {rank}")
        lines = job.view("replay", f"--rank {rank} -f elapsed").stdout.splitlines()
        elapsed = next(line for line in lines if " solve() {" in line).split("|")[0].strip()
        (main,) = calls_of(job, "main", f"--rank {rank} -r '{elapsed}~'")
        assert 0 <= call.start_ns - main.start_ns < MS
        (main,) = calls_of(job, "main", f"--rank {rank} -r {call.start_ns - zero}ns~")
        assert main.start_ns == call.start_ns
    page.open(job, "-r 200ms~300ms")
    assert re.fullmatch(r"Timeline of 100\S* ms, from 200\S* ms", page.time_in_view())


def test_sums_that_the_time_filter_has_thinned_out_are_refused_under_a_range(box):
    source = """#include <unistd.h>
        #include "mixtrace.h"
        int main(void) {
          for (int step = 0; step < 3; step++) {
            MIXTRACE_STEP("step", step);
            for (int i = 0; i < 100; i++) { MIXTRACE_REGION("tiny"); }
            MIXTRACE_COUNTER("level", 10 * step);
            usleep(2000);
          }
        }"""
    app = box.compile(source, INCLUDE)
    whole = box.record("", app)
    start = rows(whole, "--regions --by step")[2]["start_ns"]
    options = f"--regions -r {seconds(start + 1)}~"
    assert [row["count"] for row in rows(whole, options)] == [1, 100]
    (level,) = rows(whole, f"{options} --by counter")
    assert [level[key] for key in ("count", "min", "max", "last")] == [1, 10, 20, 20]

    thinned = box.record("-t 1ms", app)
    result = box.mixtrace("report", "-d", thinned.directory, "--regions", "--by=name", "-r", "0s~")
    assert result.status == 1 and "cannot sum regions under -r" in result.stderr
    summary = thinned.view("report", "--regions -r 0s~")
    assert "Steps" in summary.stdout and "tiny" not in summary.stdout
    assert "cannot sum regions" in summary.stderr


RECEIVER = """#include <mpi.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      int rank, value;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      while (rank == 1 && access("block", F_OK) != 0) usleep(1000);
      MPI_Recv(&value, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }"""


def test_a_receive_of_a_running_job_is_unmatched_only_once_all_ranks_are_blocked(box):
    app = box.compile(RECEIVER, compiler="mpicc.openmpi")
    job = box.start("mpirun.openmpi", "-n", 2, MIXTRACE, "record", "-P.", "-t", "1ms", app)

    def report():
        return box.mixtrace("report", "--messages").stdout

    text = await_condition(lambda: "MPI_Recv" in (text := report()) and text, "the receive")
    assert "not yet sent" in text and "Unmatched" not in text
    (box.path / "block").touch()
    await_condition(lambda: report().count("never sent") == 2, "the deadlock")
    job.popen.terminate()
    job.wait()


def test_the_summary_of_a_trace_that_lost_a_file_does_not_say_kept(box):
    source = """#include <stdlib.h>
        int main(void) { return system("rm trace.data/tables.dat"); }"""
    summary = box.record("-P.", box.compile(source)).run.ok().stderr
    assert "were deleted or moved" in summary and " kept" not in summary


HALO = """#include <mpi.h>
    #include <unistd.h>
    int rank, value;
    void halo(void) {
      MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 0, !rank, 0, MPI_COMM_WORLD,
                           MPI_STATUS_IGNORE);
    }
    void to_self(void) {
      MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, 0, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    void solve(void) {
      usleep(100000 * (1 + rank));
      halo();
      for (int i = 0; i < 20; i++) to_self();
    }
    int main(void) {
      MPI_Init(0, 0);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      solve();
      MPI_Finalize();
    }"""


def test_messages_are_not_chosen_by_calls_that_were_not_kept(box):
    app = box.compile(HALO, compiler="mpicc.openmpi")
    job = record_job(box, 2, "-P. -t 50ms", app)
    assert sorted(row["count"] for row in rows(job, "--messages -F solve")) == [1, 1, 20, 20]
    for option in "-F", "-N":
        result = box.mixtrace("report", "-d", job.directory, "--messages", option, "to_self")
        assert result.status == 1 and "cannot choose messages by to_self" in result.stderr
    assert any(row["caller"] == "halo" for row in rows(job, "--waits -N to_self"))
    assert "cannot choose messages by to_self" in json.dumps(page_data(job, "-F to_self"))

    job = record_job(box, 2, "-P. -t 50ms -T to_self@trace", app, data="all.data")
    assert [row["count"] for row in rows(job, "--messages -F to_self")] == [20, 20]
