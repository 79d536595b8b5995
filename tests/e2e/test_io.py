"""`record --track=io` and `report --io`, with real libraries at every layer."""

import csv
import errno
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from bench.environment import WORKLOADS
from hdf5 import hdf5_with_event_sets
from support import Trace
from test_messages import MPICH, OPEN_MPI, launch, traced
from viewers import export, query_perfetto

# The defaults of `cells`, `steps` and `dump_every` decide the output. The rest only takes time.
PIC = [WORKLOADS / "pic-O2", "particles_per_cell=2", "modes=0", "stall_calls=0", "filter_passes=1"]
PIC_BYTES = 327_680
TRANSFERS = "read,write,pread64,pwrite64,readv,writev,preadv,pwritev,preadv2,pwritev2"


def rows(trace, table="function", options=""):
    return json.loads(trace.view("report", f"--io --format=json --by {table} {options}").stdout)


def moved(row):
    return row["api_read_bytes"], row["api_written_bytes"]


def by_function(trace, api, options=""):
    """Calls, bytes read and bytes written."""
    found = rows(trace, options=options)
    return {row["name"]: (row["calls"], *moved(row)) for row in found if row["api"] == api}


def by_file(trace, api):
    """Bytes read and written, with names from the test's directory."""
    return {
        (row["file"] or "").removeprefix(f"{trace.box.path}/"): moved(row)
        for row in rows(trace, "file")
        if row["api"] == api and any(moved(row))
    }


def by_dataset(trace):
    found = rows(trace, "dataset")
    return {row["dataset"]: (row["read_bytes"], row["written_bytes"]) for row in found}


def errors(trace, api):
    found = rows(trace, "error")
    return {(row["name"], row["error"]): row["calls"] for row in found if row["api"] == api}


def strace_bytes(box, *command, launcher=()):
    """What an untraced run reads and writes, by file of the test's directory."""
    watch = ["strace", "-ff", "-y", "-s0", "--seccomp-bpf", "-e", TRANSFERS, "-o", "strace"]
    box.run(*launcher, *watch, *command).ok()
    read, written = Counter(), Counter()
    pattern = rf"^(\w+)\(\d+<{re.escape(str(box.path))}/(.*?)>.* = (\d+)$"
    for log in box.path.glob("strace.*"):
        for call, name, size in re.findall(pattern, log.read_text(), re.MULTILINE):
            (read if "read" in call else written)[name] += int(size)
    return {name: (read[name], written[name]) for name in read | written}


@pytest.fixture(scope="module")
def posix(module_box):
    return module_box.compile("io_posix.c", "-O0 -w -fno-builtin -pthread", name="posix")


@pytest.fixture(scope="module")
def new_hdf5(module_box):
    return hdf5_with_event_sets(module_box)


@pytest.fixture(scope="module")
def new_program(module_box, new_hdf5):
    return module_box.compile("io_hdf5.cpp", new_hdf5.flags, name="new")


@pytest.fixture(scope="module")
def old_program(module_box):
    flags = module_box.run("pkg-config", "--cflags", "--libs", "hdf5-openmpi", "ompi-c").ok().stdout
    return module_box.compile("io_hdf5.cpp", flags, name="old")


@pytest.fixture(params=["old_program", "new_program"])
def hdf5_program(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("ranks", [1, 2])
def test_pic_writes_its_known_bytes_and_posix_agrees_with_strace(box, ranks):
    launcher = (*OPEN_MPI.launcher, "-n", ranks) if ranks > 1 else ()
    expected = strace_bytes(box, *PIC, launcher=launcher)["pic.h5"]
    paths = []
    for options in (
        "-P. -U 'pic::core::.*' -U 'std::.*'",
        "-P. -U 'pic::core::.*' -U 'std::.*' -t 1ms",
    ):
        (box.path / "pic.h5").unlink()
        run = box.run(*launcher, *traced(f"--track=io {options}", *PIC)).ok()
        trace = Trace(box, box.path / "uftrace.data", run)

        functions = json.loads(trace.view("report", "--io --format=json").stdout)
        assert {row["layer"] for row in functions} == {"hdf5", "mpiio", "posix"}
        assert sum(row["written_bytes"] for row in functions if row["layer"] == "hdf5") == PIC_BYTES
        assert by_function(trace, "hdf5")["H5Dwrite"] == (20 * ranks, 0, PIC_BYTES)
        assert by_file(trace, "posix")["pic.h5"] == expected
        assert list(by_dataset(trace).values()) == [(0, PIC_BYTES // 20)] * 20

        layers = {row["api"]: row for row in rows(trace, "layer")}
        assert layers["posix"]["amplification"] == pytest.approx(
            sum(expected) / PIC_BYTES, abs=1e-3
        )
        assert layers["hdf5"]["bandwidth"] > 0
        each = [row["written_bytes"] for row in rows(trace, "rank") if row["api"] == "hdf5"]
        assert each == [PIC_BYTES // ranks] * ranks
        paths.append(
            {row["path"]: row["calls"] for row in rows(trace, "path") if "H5D" in row["path"]}
        )

    assert paths[0] == paths[1]
    stack = r"main > .*pic::io::Writer::write > H5Dwrite > MPI_File_write_at_all > pwritev?"
    assert any(re.fullmatch(stack, path) for path in paths[0])
    if ranks > 1:
        assert by_function(trace, "hdf5", "--rank 1")["H5Dwrite"] == (20, 0, PIC_BYTES // 2)


@pytest.mark.parametrize("options", ["-P.", "-P. -t 1s", "-P. -N main", "--no-libcall"])
def test_posix_calls_are_exact_under_any_filter(box, posix, options):
    trace = box.transparent(f"--track=io {options}", posix, "calls")
    assert by_function(trace, "posix") == {
        "open": (2, 0, 0),
        "write": (1000, 0, 10_000),
        "pwrite": (1, 0, 65_536),
        "writev": (1, 0, 300),
        "preadv": (1, 300, 0),
        "pread": (1, 40, 0),
        "fsync": (1, 0, 0),
        "sendfile": (1, 700, 700),
        "close": (2, 0, 0),
    }
    assert by_file(trace, "posix") == {"data": (1040, 75_836), "copy": (0, 700)}
    sizes = {
        (r["from_bytes"], r["to_bytes"]): (r["reads"], r["writes"]) for r in rows(trace, "size")
    }
    assert sizes == {
        (8, 15): (0, 1000),
        (32, 63): (1, 0),
        (256, 511): (1, 1),
        (512, 1023): (1, 1),
        (65_536, 131_071): (0, 1),
    }
    paths = {row["path"]: row["written_bytes"] for row in rows(trace, "path")}
    assert paths["main > calls > write_small > write"] == 10_000
    assert paths["main > calls > write_large > pwrite"] == 65_536


@pytest.mark.parametrize("flags", ["-O0 -fno-builtin", "-O2 -D_FORTIFY_SOURCE=2"])
def test_stdio_shows_above_its_system_calls_and_no_byte_counts_twice(box, flags):
    app = box.compile("io_posix.c", f"-w -pthread {flags}")
    expected = strace_bytes(box, app, "streams")
    trace = box.transparent("--track=io -P.", app, "streams")
    text = (box.path / "text").read_text()
    assert "\n1 2.5 3 4 5 6 7 8 9.5 10.5\n" in text
    assert by_file(trace, "posix")["text"] == expected["text"]
    assert by_file(trace, "stdio")["text"] == (len(text), len(text))
    calls = by_function(trace, "stdio")
    assert calls["fprintf"] == (1, 0, 28)
    assert calls["fread"] == (1, 1001, 0)
    written = sum(row["written_bytes"] for row in rows(trace) if row["layer"] == "posix")
    assert written == len(text) + len(trace.run.stdout)
    assert any(row["path"].endswith("fseek > write") for row in rows(trace, "path"))


def test_failed_calls_have_their_error_and_errno_stays(box, posix):
    trace = box.transparent("--track=io -P. -P .@libc", posix, "failures")
    numbers = [errno.ENOENT, errno.ENOSPC, errno.EBADF, errno.EFAULT, errno.ENOSPC, errno.EDOM]
    assert trace.run.stdout.split() == [str(number) for number in numbers]
    full = "No space left on device (ENOSPC)"
    assert errors(trace, "posix") == {
        ("open", "No such file or directory (ENOENT)"): 1,
        ("open", "Bad address (EFAULT)"): 1,
        ("write", full): 4,
        ("close", "Bad file descriptor (EBADF)"): 1,
    }
    assert errors(trace, "stdio") == {("fclose", full): 1}
    assert "/dev/full" not in by_file(trace, "posix")
    assert re.search(r"write +4 +No space left.* /dev/full", trace.view("report", "--io").stdout)


def test_a_descriptor_follows_its_file_and_odd_names_stay_text(box, posix):
    trace = box.transparent("--track=io", posix, "descriptors")
    odd = '\\x1b[31m"odd",<b>'
    sizes = {"first": 1, "second": 2, "sub/third": 3, "pipe": 4, odd: 11}
    assert by_file(trace, "posix") == {name: (0, size) for name, size in sizes.items()}
    assert "\033" not in trace.view("report", "--io --by file").stdout
    table = csv.DictReader(trace.view("report", "--io --by file --format=csv").stdout.splitlines())
    assert odd in [Path(row["file"]).name for row in table]


def test_threads_and_children_add_up_after_a_kill(box, posix):
    trace = box.transparent("--track=io -P. -t 1s", posix, "tasks", status=137)
    assert by_file(trace, "posix") == {"shared": (0, 40_007)}
    paths = {row["path"]: row["calls"] for row in rows(trace, "path") if row["name"] == "write"}
    assert paths == {
        "main > tasks > write": 1,
        "write_shared > write_small > write": 3000,
        "main > tasks > write_small > write": 1000,
    }


def test_a_thread_is_cancelled_inside_a_read(box, posix):
    trace = box.transparent("--track=io -P.", posix, "cancelled")
    assert trace.run.stdout == "cancelled: 1\n"
    assert by_file(trace, "stdio")["farewell"] == (0, 8)
    assert not [row for row in rows(trace, "path") if "fgetc" in row["path"]]


def test_a_trace_does_not_grow_with_small_writes(box, posix):
    trace = box.transparent("--track=io --no-libcall", posix, "many")
    assert by_function(trace, "posix")["write"] == (200_000, 0, 2_000_000)
    assert sum(file.stat().st_size for file in trace.directory.iterdir()) < 100_000


def test_totals_stay_exact_with_more_files_than_the_ledger_could_hold(box, posix):
    small_ledger = ["prlimit", f"--fsize={8 << 20}"]
    run = box.run(*small_ledger, *traced("--track=io --no-libcall", posix, "names")).ok()
    trace = Trace(box, box.path / "uftrace.data", run)
    assert by_function(trace, "posix")["write"] == (12_000, 0, 120_000)
    assert set(by_file(trace, "posix")) == {"/dev/null", "(others)"}
    assert "summed as (others)" in trace.view("report", "--io").stderr


def test_a_signal_handler_writes_inside_a_read_that_it_interrupts(box, posix):
    trace = box.transparent("--track=io -P.", posix, "interrupted")
    assert trace.run.stdout == "-1 Interrupted system call\n"
    assert errors(trace, "posix") == {("read", "Interrupted system call (EINTR)"): 1}
    assert any(row["path"].endswith("on_alarm > write") for row in rows(trace, "path"))


def test_paths_have_python_frames(box):
    script = box.path / "save.py"
    script.write_text(
        "def save():\n  with open('out', 'wb') as f: f.write(bytes(99_999))\nsave()\n"
    )
    trace = box.transparent("--track=io -t 1s", "python3", script)
    (row,) = [row for row in rows(trace, "path") if row["written_bytes"] == 99_999]
    assert row["path"].endswith("save > write")


@pytest.mark.parametrize(
    ("mpi", "options"),
    [(OPEN_MPI, ""), (MPICH, "-P. -t 1s"), (MPICH, "--no-mpi")],
    ids=["openmpi", "mpich", "no-mpi"],
)
def test_mpi_io_collective_or_not(box, mpi, options):
    app = box.compile("io_mpi.c", compiler=mpi.compiler[0])
    trace = launch(box, mpi, *[traced(f"--track=io {options}", app)] * 2)
    assert trace.run.ok().stdout == "100 read, missing: 1\n"
    found = {row["name"]: row for row in rows(trace) if row["layer"] == "mpiio"}
    large = {"MPI_File_read_at_c": ("independent", 14, 0)} if mpi is MPICH else {}
    assert {name: (row["mode"], *moved(row)) for name, row in found.items() if any(moved(row))} == {
        "MPI_File_write_at_all": ("collective", 0, 8192),
        "MPI_File_write_at": ("independent", 0, 160),
        "MPI_File_iwrite_at": ("independent", 0, 12),
        "MPI_File_write_at_all_begin": ("collective", 0, 40),
        "MPI_File_read_at_all": ("collective", 800, 0),
        "MPI_File_read_at": ("independent", 48, 0),
        **large,
    }
    assert by_file(trace, "posix")["shared"][1] == by_file(trace, "mpiio")["shared"][1] == 8404
    (((name, error), calls),) = errors(trace, "mpiio").items()
    assert (name, calls) == ("MPI_File_open", 2)
    assert re.search("no such file|does not exist", error)
    if "--no-mpi" not in options:
        assert "MPI_File_write_at_all" in trace.view("report", "--messages").stdout


def test_hdf5_names_files_datasets_and_attributes(box, hdf5_program):
    expected = strace_bytes(box, hdf5_program, "objects")["out.h5"]
    (box.path / "out.h5").unlink()
    trace = box.record("--track=io -P.", hdf5_program, "objects")
    trace.run.ok()
    assert by_dataset(trace) == {
        "/fields/grown": (8000, 12_000),
        "/part": (0, 20),
        "/part@unit": (4, 8),
    }
    assert by_file(trace, "hdf5") == {"out.h5": (8004, 12_028)}
    assert {"H5Aclose", "H5Dclose", "H5Gclose", "H5Fclose"} <= set(by_function(trace, "hdf5"))
    assert by_file(trace, "posix")["out.h5"] == expected


def test_hdf5_failures_leave_the_error_stack_and_handler_alone(box, hdf5_program):
    trace = box.transparent("--track=io -P.", hdf5_program, "failures")
    assert trace.run.stdout.count("handler") >= 4
    failed = list(errors(trace, "hdf5"))
    assert sorted(name for name, _ in failed) == ["H5Dopen2", "H5Dwrite", "H5Dwrite", "H5Fopen"]
    assert ("H5Dopen2", "object 'absent' doesn't exist") in failed
    assert ("H5Fopen", "unable to open file: No such file or directory") in failed
    assert by_dataset(trace) == {"/set": (0, 8000)}


def test_our_questions_to_hdf5_are_not_in_the_trace(box, old_program):
    options = "-P 'H5(Iget_type|Tget_size|Sget_s.*points|Dwrite)@libhdf5' --no-libcall"
    tracked = box.record(f"--track=io {options}", old_program, "objects", data="tracked.data")
    assert tracked.counts() == box.record(options, old_program, "objects").counts()
    assert by_function(tracked, "hdf5")["H5Dwrite"] == (3, 0, 12_020)


def test_multi_and_async_calls_of_hdf5(box, new_program):
    trace = box.transparent("--track=io", new_program, "newer")
    calls = by_function(trace, "hdf5")
    assert calls["H5Dwrite_multi"] == (1, 0, 6000)
    assert calls["H5Dwrite_async"] == (1, 0, 1000)
    assert by_dataset(trace) == {"/a": (0, 5000), "/b": (4000, 2000)}


def test_a_connector_from_a_plugin_is_a_layer_and_keeps_deferring(box, new_hdf5, new_program):
    trace = box.transparent("--track=io", new_program, "newer", env=new_hdf5.deferring)
    assert trace.run.stdout != "0 pending\n"
    assert by_function(trace, "vol")["deferring:dataset_write"] == (2, 0, 7000)
    assert sum(row["written_bytes"] for row in rows(trace) if row["layer"] == "hdf5") == 7000
    paths = [row["path"] for row in rows(trace, "path")]
    assert any(path.endswith("H5Dclose > deferring:dataset_close > pwrite") for path in paths)
    assert "1 request of H5Dread_async are not counted" in trace.view("report", "--io").stderr


def test_stacked_connectors_count_a_byte_once(box, new_hdf5, new_program):
    stack = {"HDF5_VOL_CONNECTOR": "pass_through under_vol=300;under_info={}"}
    trace = box.transparent("--track=io", new_program, "once", env=new_hdf5.deferring | stack)
    calls = by_function(trace, "vol")
    assert calls["pass_through:dataset_write"] == (1, 0, 4000)
    assert calls["pass_through/deferring:dataset_write"] == (1, 0, 4000)
    assert by_file(trace, "vol") == {"out.h5": (0, 4000)}


def test_all_tracks_at_once(box, new_hdf5, new_program):
    options = "--track=mem,io,async -P. -t 1s"
    trace = box.transparent(options, new_program, "newer", env=new_hdf5.deferring)
    assert "uncounted" not in trace.run.stderr
    assert by_function(trace, "vol")["deferring:dataset_write"] == (2, 0, 7000)
    operations = json.loads(trace.view("report", "--async --format=json").stdout)
    assert [row["status"] for row in operations] == ["succeeded"] * 3
    memory = json.loads(trace.view("report", "--mem --format=json").stdout)
    assert [row["allocations"] for row in memory if row["function"] == "new_request"] == [3]


def test_every_view_shows_io(box, posix, tmux):
    trace = box.record("--track=io -P.", posix, "calls")
    file, _ = export(trace, "--perfetto", "io.pftrace")
    large, totals = query_perfetto(
        box,
        file,
        """select json_array(key, display_value) from slice join args using (arg_set_id)
           where name = 'pwrite' and (key like '%file' or key like '%bytes') order by key""",
        """select json_array(name, max(value)) from counter
           join counter_track t on t.id = track_id group by name""",
    )
    assert [value for _, value in large] == [f"{box.path}/data", "65536"]
    assert dict(totals) == {"posix read": 1040, "posix written": 76_536}

    page, _ = export(trace, "--html", "io.html")
    assert "I/O by function" in page.read_text()
    tmux.mixtrace(f"tui -d {trace.directory}")
    tmux.await_text("main")
    tmux.press("3")
    tmux.await_text("BANDWIDTH", "sendfile")


def test_a_trace_without_io_says_how_to_get_it(box, posix):
    trace = box.record("-P.", posix, "calls")
    report = trace.view("report", "--io --format=csv")
    assert {"layer", "name", "calls", "read_bytes", "written_bytes", "time_ns"} <= set(
        report.stdout.strip().split(",")
    )
    assert "record with --track=io" in report.stderr
