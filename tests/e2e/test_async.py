"""--track=async and report --async, on real HDF5 1.14, Open MPI and MPICH."""

import csv
import io
import json
import shlex
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from bench.environment import MIXTRACE
from hdf5 import hdf5_with_event_sets
from support import PROGRAMS, Trace, await_condition
from test_messages import MPICH, OPEN_MPI, launch, traced
from viewers import export, query_perfetto

MS = 1_000_000
MISMATCH = "src and dest dataspaces have different number of elements selected"


def rows(trace, options=""):
    return json.loads(trace.view("report", f"--async --format=json {options}").stdout)


def fields(found, keys):
    return [tuple(row[key] for key in keys.split()) for row in found]


def source_line(row):
    return (PROGRAMS / row["file"].split("/")[-1]).read_text().splitlines()[row["line"] - 1]


@pytest.fixture(scope="module")
def hdf5(module_box):
    return hdf5_with_event_sets(module_box)


@pytest.fixture(scope="module")
def app(module_box, hdf5):
    return module_box.compile("event_sets.c", f"-O0 {hdf5.flags}")


@pytest.fixture
def run(box, hdf5, app):
    """Records a scenario, whose every answer from HDF5 must be that of an untraced run."""

    def record(scenario, options="-P.", status=0, **settings):
        env = hdf5.deferring | settings
        return box.transparent(f"--track=async {options}", app, scenario, env=env, status=status)

    return record


@pytest.mark.parametrize(
    "options",
    ["-P.", "-P. -t 1s", "-P. -P 'H5.*@libhdf5' -N late", "--force --no-libcall", "-P. --track=io"],
)
def test_operations_that_complete_late(run, options):
    found = rows(run("late", options, DEFERRING_VOL_MS="20"))
    assert fields(found, "operation counter event_set function path status ended_by") == [
        (operation, counter, 1, path.split()[-1], path, "succeeded", "H5ESwait")
        for operation, counter, path in [
            ("H5Dwrite_async", 0, "main > late > checkpoint > write_numbers"),
            ("H5Dwrite_async", 1, "main > late > write_numbers"),
            ("H5Dread_async", 2, "main > late"),
        ]
    ]
    for row in found:
        assert row["operation"] in source_line(row)
        assert row["end_ns"] - row["start_ns"] == row["duration_ns"]
        assert row["duration_ns"] - row["overlap_ns"] >= 20 * MS  # The connector's, in the wait.
    assert found[0]["overlap_ns"] >= 30 * MS
    assert found[0]["end_ns"] < found[1]["start_ns"]


@pytest.mark.parametrize("settings", [{}, {"DEFERRING_VOL_MINIMAL": "1"}], ids=["full", "minimal"])
@pytest.mark.parametrize("scenario", ["failing", "unasked"])
def test_a_failure_has_its_error_and_the_program_can_still_query_it(run, scenario, settings):
    trace = run(scenario, **settings)
    assert (f"query 0: {MISMATCH}" in trace.run.stdout) == (scenario == "failing")
    assert fields(rows(trace, "--by problem"), "count status function error") == [
        (1, "failed", "write_too_few", MISMATCH)
    ]
    report = trace.view("report", "--async")
    assert MISMATCH in report.stdout
    assert "1 asynchronous operation failed" in report.stderr


def test_the_programs_own_callbacks_keep_working(run):
    trace = run("callbacks")
    assert trace.run.stdout.count("inserted: ") == trace.run.stdout.count("has status") == 4
    assert fields(rows(trace), "operation status ended_by error") == [
        ("H5Dwrite_async", "cancelled", "H5EScancel", None),
        ("H5Fflush_async", "succeeded", "H5EScancel", None),
        ("H5Dwrite_async", "succeeded", "H5ESwait", None),
        ("H5Dwrite_async", "failed", "H5ESwait", MISMATCH),
    ]


def test_an_insertion_that_the_programs_callback_refuses(run):
    assert fields(rows(run("refused")), "status error") == [
        ("failed", "the program's insert callback refused it")
    ]


def test_operations_never_waited_for(run):
    trace = run("forgotten")
    found = rows(trace)
    assert fields(found, "event_set status ended_by") == [
        (1, "never_waited", "H5ESclose"),
        (2, "never_waited", None),
        (3, "succeeded", "H5ESwait"),
    ]
    assert found[0]["end_ns"] < found[1]["start_ns"] < found[2]["end_ns"] <= found[1]["end_ns"]
    assert fields(found[:2], "duration_ns overlap_ns") == [(None, None)] * 2
    assert "2 asynchronous operations had no wait" in trace.view("report", "--async").stderr


def test_a_killed_program_is_not_blamed_for_what_it_left(run):
    assert fields(rows(run("killed", status=137)), "operation status") == [
        ("H5Dwrite_async", "unfinished")
    ]


def test_many_event_sets_are_told_apart(run):
    assert fields(rows(run("many_sets")), "event_set counter status") == [
        (number, 0, "succeeded") for number in range(2, 1202)
    ]


def test_the_native_connector_leaves_event_sets_empty(box, app):
    trace = box.transparent("--track=async -P.", app, "late")
    report = trace.view("report", "--async --format=csv")
    required = {"operation", "file", "line", "function", "counter", "start_ns", "end_ns", "status"}
    assert required <= set(report.stdout.strip().split(","))
    assert "nothing entered the program's 1 event set" in report.stderr


def test_a_trace_without_the_track_says_how_to_record(box, app, hdf5):
    trace = box.record("-P.", app, "late", env=hdf5.deferring)
    assert "record with --track=async" in trace.view("report", "--async").stderr


def test_a_job_with_event_sets_and_requests(box, hdf5, app):
    record = [MIXTRACE, "record", *shlex.split("--track=async -P. -t 1ms -d job.data")]
    done = box.run(*hdf5.launcher, "-n", "2", *record, app, "ranks", env=hdf5.deferring).ok()
    trace = Trace(box, box.path / "job.data", done)
    table = csv.DictReader(io.StringIO(trace.view("report", "--async --ranks --format=csv").stdout))
    assert fields(table, "rank count never_waited") == [("0", "2", "0"), ("1", "3", "0")]
    assert sorted(fields(rows(trace, "--by path"), "operation count path")) == [
        ("H5Dwrite_async", 3, "main > ranks > checkpoint > write_numbers"),
        ("MPI_Iallreduce", 2, "main > ranks"),
    ]
    assert fields(rows(trace, "--rank 1"), "rank operation counter") == [
        (1, "MPI_Iallreduce", 0),
        (1, "H5Dwrite_async", 0),
        (1, "H5Dwrite_async", 1),
    ]


def test_perfetto_the_page_and_the_tui_show_operations(run, tmux):
    trace = run("callbacks")
    file, _ = export(trace, "--perfetto", "async.pftrace")
    slices, errors, most = query_perfetto(
        trace.box,
        file,
        """select json_array(s.name, s.dur) from slice s join track k on s.track_id = k.id
           where k.name like '%Event sets%' order by ts""",
        "select json_quote(display_value) from args where key like '%error'",
        """select json_quote(max(value)) from counter c join track k on c.track_id = k.id
           where k.name like '%under way%'""",
    )
    names = ["H5Dwrite_async (cancelled)", "H5Fflush_async", "H5Dwrite_async"]
    assert [name for name, _ in slices] == [*names, "H5Dwrite_async (failed)"]
    assert [time for _, time in slices] == [row["duration_ns"] for row in rows(trace)]
    assert (errors, most) == ([MISMATCH], [2])

    page, _ = export(trace, "--html", "async.html")
    assert all(text in page.read_text() for text in ["Event sets", "By call site", MISMATCH])

    tmux.mixtrace("tui -d trace.data")
    tmux.await_text("main")
    tmux.press("4")
    tmux.await_text("H5Fflush_async", "cancelled", "write_too_few")


REQUESTS = [
    ("forgotten", "MPI_Isend", "never_waited", None),
    ("post_receive", "MPI_Irecv", "succeeded", "MPI_Wait"),
    ("blocked", "MPI_Ibarrier", "succeeded", "MPI_Wait"),
    ("all_at_once", "MPI_Irecv", "succeeded", "MPI_Waitall"),
    ("all_at_once", "MPI_Isend", "succeeded", "MPI_Waitall"),
    ("out_of_order", "MPI_Isend", "succeeded", "MPI_Wait"),
    ("out_of_order", "MPI_Issend", "succeeded", "MPI_Waitany"),
    ("polled", "MPI_Iallreduce", "succeeded", "MPI_Test"),
    ("polled", "MPI_Ibarrier", "succeeded", "MPI_Testsome"),
    ("inspected", "MPI_Ibcast", "succeeded", "MPI_Request_get_status"),
    *[
        ("persistent", "MPI_Recv_init", "succeeded", "MPI_Waitall"),
        ("persistent", "MPI_Send_init", "succeeded", "MPI_Waitall"),
    ]
    * 2,
    ("cancelled", "MPI_Irecv", "cancelled", "MPI_Wait"),
    ("freed", "MPI_Isend", "freed", "MPI_Request_free"),
    ("truncated", "MPI_Irecv", "failed", "MPI_Waitall"),
    ("truncated", "MPI_Recv_init", "failed", "MPI_Wait"),
    ("matched", "MPI_Imrecv", "succeeded", "MPI_Wait"),
    ("one_sided", "MPI_Rput", "succeeded", "MPI_Wait"),
    ("duplicated", "MPI_Comm_idup", "succeeded", "MPI_Wait"),
    ("on_file", "MPI_File_iwrite_at", "succeeded", "MPI_Wait"),
    ("generalized", "MPI_Grequest_start", "succeeded", "MPI_Wait"),
]
OF_MPI_4 = [
    ("partitioned", "MPI_Precv_init", "succeeded", "MPI_Waitall"),
    ("partitioned", "MPI_Psend_init", "succeeded", "MPI_Waitall"),
]


@pytest.mark.parametrize(
    ("mpi", "options"),
    [(OPEN_MPI, "-P. -t 1s"), (OPEN_MPI, "--force --no-libcall"), (MPICH, "-P.")],
    ids=["openmpi", "openmpi-untraced", "mpich"],
)
def test_each_request_is_followed_to_its_end(box, mpi, options):
    program = box.compile("mpi_requests.c", "-g -O0 -w", compiler=mpi.compiler[0])
    trace = launch(box, mpi, *[traced(f"--track=async {options}", program)] * 2)
    trace.run.ok()
    expected = REQUESTS + (OF_MPI_4 if mpi is MPICH else [])
    for rank in 0, 1:
        found = rows(trace, f"--rank {rank}")
        assert fields(found, "function operation status ended_by") == expected
        assert [row["counter"] for row in found] == list(range(len(expected)))
        for row in found:
            starter = "MPI_Start" if row["operation"].endswith("_init") else row["operation"]
            assert starter in source_line(row)
            assert ("truncated" in (row["error"] or "")) == (row["status"] == "failed")
        overlapped, blocked = found[1:3]
        assert overlapped["path"] == "main > overlapped > post_receive"
        assert overlapped["overlap_ns"] >= 30 * MS
        waited = blocked["duration_ns"] - blocked["overlap_ns"]
        assert (blocked["overlap_ns"] if rank == 1 else waited) >= 30 * MS


def test_waiting_for_the_recorder_is_no_overlap(box):
    source = """
        #include <mpi.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
          MPI_Request requests[2];
          MPI_Init(NULL, NULL);
          MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
          dprintf(1, "%d", getpid());
          while (access("go", F_OK) != 0) continue;
          MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
          MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
          return MPI_Finalize();
        }"""
    program = box.compile(source, "-w", compiler=OPEN_MPI.compiler[0])
    recorder = box.start(MIXTRACE, "record", "-d", "data", "--no-libcall", "--track=async", program)
    stat = Path(f"/proc/{await_condition(recorder.output, 'the first request')}/stat")
    recorder.popen.send_signal(signal.SIGSTOP)
    await_condition(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text(), "the stop")
    (box.path / "go").touch()
    await_condition(lambda: ") S " in stat.read_text(), "the question to the recorder")
    time.sleep(0.1)
    recorder.popen.send_signal(signal.SIGCONT)
    receive, _ = rows(Trace(box, box.path / "data", recorder.wait().ok()))
    assert receive["duration_ns"] - receive["overlap_ns"] >= 90 * MS


@pytest.mark.parametrize(("mpi", "interface"), [(OPEN_MPI, "-DF08"), (MPICH, "-DF90")])
def test_a_request_from_fortran_has_the_programs_line(box, mpi, interface):
    box.compile("mpi_ring.F90", f"-g -O0 {interface}", compiler=f"mpif90.{mpi.name}", name="ring")
    trace = launch(box, mpi, traced("--track=async -P.", "./ring"))
    found = rows(trace)
    assert fields(found, "operation function status") == [
        ("MPI_Irecv", "ring", "succeeded"),
        ("MPI_Isend", "ring", "succeeded"),
    ]
    assert "call MPI_Irecv" in source_line(found[0])
    assert source_line(found[1]).strip() == "requests(2), error)"  # The statement's last line.


@pytest.mark.parametrize("options", ["", "-t 1s"])
def test_a_request_from_python_has_its_frames(box, options):
    (box.path / "job.py").write_text(
        "from mpi4py import MPI\n"
        "def post():\n"
        "    return MPI.COMM_WORLD.Ibarrier()\n"
        "def step():\n"
        "    post().Wait()\n"
        "for _ in range(3):\n"
        "    step()\n"
    )
    trace = launch(box, OPEN_MPI, *[traced(f"--track=async {options}", "python3", "job.py")] * 2)
    found = rows(trace)
    assert Counter(fields(found, "operation function line status")) == {
        ("MPI_Ibarrier", "post", 2, "succeeded"): 6
    }
    assert all(row["path"].endswith("step > post") for row in found)
    assert all(row["file"].endswith("job.py") for row in found)
