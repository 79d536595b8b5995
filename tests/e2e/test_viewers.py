"""`dump --perfetto`, `--otf2` and `--speedscope`, read back by the tools that they are for."""

import json
import os
import pty
import re
import resource
import signal
from collections import Counter

import pytest

from kernel_rows import is_scheduler_event
from viewers import ODD_NAMES, PIC_STEPS, export, query_perfetto, record_job, record_pic

PIC_MESSAGES = 2 * 8 * PIC_STEPS
ON_THREADS = """slice s join thread_track k on s.track_id = k.id join thread t using (utid)
                join process p using (upid)"""
CALL_COUNTS = """select json_array(name, count(*)) from slice
                 where ifnull(category, '') not in ('message', 'event') group by name"""


def arguments_of(name):
    return f"""select json_array(key, display_value) from slice join args using (arg_set_id)
               where name = '{name}'"""


@pytest.fixture(scope="module")
def pic(module_box):
    return record_pic(module_box)


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("viewed.c", "-O0 -g -pthread")


@pytest.fixture(scope="module")
def plain(module_box, app):
    values = "-A weigh@arg1/i32,arg2/s,fparg1 -R weigh@retval/f"
    return module_box.record(f"-P. --srcline {values}", app, data="plain.data")


@pytest.fixture(scope="module")
def crashed(module_box, app):
    return module_box.record("-P. --no-libcall", app, "crash", data="crash.data")


@pytest.fixture(scope="module")
def three_ranks(module_box):
    program = module_box.compile("viewed_mpi.c", "-O0", compiler="mpicc.openmpi", name="three")
    return record_job(module_box, 3, "-P.", program)


def test_perfetto_loads_pic_with_the_counts_of_report_and_a_flow_for_each_message(pic):
    file, _ = export(pic, "--perfetto", "pic.pftrace")
    counts, processes, flows, python, unfinished = query_perfetto(
        pic.box,
        file,
        CALL_COUNTS,
        f"select json_quote(p.name) from {ON_THREADS} where s.name = 'main' order by 1",
        """select json_array(a.name, b.name, a.track_id != b.track_id, count(*)) from flow
           join slice a on a.id = slice_out join slice b on b.id = slice_in
           group by a.name, b.name, a.track_id != b.track_id""",
        "select distinct json_quote(category) from slice where name like '%mode_power'",
        "select json_quote(name) from slice where dur < 0",
    )
    assert dict(counts) == pic.all_counts()
    assert processes == ["rank 0: pic-O2", "rank 1: pic-O2"]
    assert flows == [["message sent", "message received", 1, PIC_MESSAGES]]
    assert python == ["python"]
    assert unfinished == []
    assert file.stat().st_size < 10 * pic.all_counts().total()


def test_perfetto_obeys_filters_and_rank(pic):
    options = "--rank 1 -t 20us -N MPI_Waitall"
    file, _ = export(pic, f"--perfetto {options}", "part.pftrace")
    counts, processes, sent = query_perfetto(
        pic.box,
        file,
        CALL_COUNTS,
        f"select distinct json_quote(substr(p.name, 1, 6)) from {ON_THREADS}",
        "select json_quote(count(*)) from slice where name = 'message sent'",
    )
    assert dict(counts) == pic.all_counts(options)
    assert processes == ["rank 1"]
    assert sent == [PIC_MESSAGES // 2]


def test_perfetto_has_values_source_lines_threads_and_exact_times(plain):
    file, _ = export(plain, "--perfetto", "plain.pftrace")
    arguments, threads, times = query_perfetto(
        plain.box,
        file,
        arguments_of("weigh"),
        f"select json_array(s.name, t.tid) from {ON_THREADS} where depth = 0",
        "select json_array(name, dur) from slice where name like '<%'",
    )
    arguments = dict(arguments)
    assert arguments["source.file_name"].endswith("viewed.c")
    assert 18 < int(arguments["source.line_number"]) < 21
    values = [arguments[f"debug.{name}"] for name in ("arg1", "arg2", "fparg1", "retval")]
    assert values == ["-3", 'a"b', "0.5", "1.5"]
    assert dict(threads) == {call.name: call.tid for call in plain.calls() if not call.parent}
    edges = json.loads(plain.view("dump", "--chrome").stdout, parse_float=str)["traceEvents"]
    for name in ODD_NAMES:
        begin, end = (int(edge["ts"].replace(".", "")) for edge in edges if edge["name"] == name)
        assert dict(times)[name] == end - begin


def test_perfetto_marks_what_never_returned(crashed):
    file, _ = export(crashed, "--perfetto", "crash.pftrace")
    assert query_perfetto(crashed.box, file, arguments_of("crash")) == [
        [["debug.exit", "unfinished"]]
    ]


def test_perfetto_gets_no_deeper_stack_than_it_can_show(box, app):
    trace = box.record("-P. --no-libcall", app, "deep")
    file, said = export(trace, "--perfetto", "deep.pftrace")
    assert "left out: 351 calls deeper than 250 levels" in said
    shape = "select json_array(max(depth), min(dur) >= 0) from slice"
    counts, (found,) = query_perfetto(box, file, CALL_COUNTS, shape)
    calls = {name: count for name, count in counts if not is_scheduler_event(name)}
    assert calls == {**trace.counts(), "descend": 249}
    assert found == [249, 1]


class Archive:
    """As otf2-print reads it, which must find nothing to warn of."""

    def __init__(self, trace, options=""):
        directory = trace.box.path / f"otf2-{len(list(trace.box.path.glob('otf2-*')))}"
        self.said = trace.view("dump", f"--otf2 {directory} {options}").stderr
        printed = trace.box.run("otf2-print", "-A", "-Werror", directory / "traces.otf2").ok()
        assert printed.stderr == ""
        assert "INVALID" not in printed.stdout
        self.definitions, self.text = printed.stdout.split("=== Events")
        self.calls = Counter()
        self.records = []  # Of MPI: the kind, the location, the region around it, and the rest.
        stacks, times = {}, {}
        for kind, location, time, rest in re.findall(
            r"^(\w+) +(\d+) +(\d+) *(.*)", self.text, re.M
        ):
            stack = stacks.setdefault(location, [])
            assert int(time) >= times.get(location, 0)
            times[location] = int(time)
            region = re.fullmatch(r'Region: "(.*)" <\d+>', rest)
            if kind == "ENTER":
                stack.append(region[1])
                self.calls[region[1]] += 1
            elif kind == "LEAVE":
                assert stack.pop() == region[1]
            else:
                self.records.append((kind, int(location), stack[-1], rest))
        assert not any(stacks.values())

    def places(self):
        return Counter((kind, region) for kind, _, region, _ in self.records)

    def details(self, kind):
        """With each peer by its rank in the world, and without ids."""
        rests = (rest for found, _, _, rest in self.records if found == kind)
        named = (re.sub(r'\d+ \("(rank \d+):.*?\)', r"\1", rest) for rest in rests)
        return sorted(re.sub(r" <\d+>|, Request: \d+", "", rest) for rest in named)


def test_otf2_has_the_calls_of_pic_and_its_messages(pic):
    archive = Archive(pic)
    counts = pic.all_counts()
    assert {name: archive.calls[name] for name in counts if "MPI_" not in name} == {
        name: count for name, count in counts.items() if "MPI_" not in name
    }
    assert archive.calls["MPI_Isend"] == counts["MPI_Isend"] == PIC_MESSAGES
    places = archive.places()
    assert places["MPI_ISEND", "MPI_Isend"] == places["MPI_IRECV", "MPI_Waitall"] == PIC_MESSAGES
    assert places["MPI_COLLECTIVE_END", "MPI_Allreduce"] >= 2 * (PIC_STEPS + 2)
    assert re.search(r'Name: "main" .* File: ".*main\.cpp" <\d+>, Begin: \d\d', archive.definitions)


@pytest.mark.parametrize("options", ["", "-D 1"])
def test_otf2_puts_each_record_in_its_mpi_call_even_if_filters_hide_that(three_ranks, options):
    archive = Archive(three_ranks, options)
    assert archive.places() == {
        ("MPI_COLLECTIVE_BEGIN", "MPI_Comm_split"): 3,
        ("MPI_COLLECTIVE_END", "MPI_Comm_split"): 3,
        ("MPI_SEND", "MPI_Send"): 1,
        ("MPI_RECV", "MPI_Recv"): 1,
        ("MPI_COLLECTIVE_BEGIN", "MPI_Bcast"): 2,
        ("MPI_COLLECTIVE_END", "MPI_Bcast"): 2,
        ("MPI_IRECV_REQUEST", "MPI_Irecv"): 3,
        ("MPI_ISEND", "MPI_Isend"): 3,
        ("MPI_ISEND_COMPLETE", "MPI_Testall"): 3,
        ("MPI_IRECV", "MPI_Testall"): 3,
        ("NON_BLOCKING_COLLECTIVE_REQUEST", "MPI_Ibarrier"): 3,
        ("NON_BLOCKING_COLLECTIVE_COMPLETE", "MPI_Wait"): 3,
    }
    assert archive.details("MPI_SEND") == ['Receiver: rank 1, Communicator: "", Tag: 7, Length: 4']
    assert archive.details("MPI_RECV") == ['Sender: rank 2, Communicator: "", Tag: 7, Length: 4']
    assert archive.details("MPI_ISEND") == [
        f'Receiver: rank {rank}, Communicator: "MPI_COMM_WORLD", Tag: 9, Length: 24'
        for rank in range(3)
    ]
    assert archive.details("MPI_COLLECTIVE_END")[:2] == [
        f'Operation: BCAST, Communicator: "", Root: rank 2, Sent: {sent}, Received: 4'
        for sent in (0, 4)
    ]
    if options:
        assert "pass_on" not in archive.calls
    else:
        assert archive.calls == three_ranks.all_counts()


def test_otf2_leaves_out_messages_with_ranks_that_are_not_selected(three_ranks):
    archive = Archive(three_ranks, "--rank 1,2")
    assert "left out: 2 MPI operations with ranks that are not in the archive" in archive.said
    assert [rest.split(",")[0] for rest in archive.details("MPI_IRECV")] == ["Sender: rank 1"]


def test_otf2_marks_what_never_returned(crashed):
    assert re.search(r'LEAVE .*"crash".*\n.*"exit".*"unfinished"', Archive(crashed).text)


def test_otf2_overwrites_nothing(box, plain):
    (box.path / "traces").mkdir()
    (box.path / "traces" / "mine").write_text("kept")
    run = box.mixtrace("dump", "-d", plain.directory, "--otf2", ".")
    assert run.status == 1 and "./traces exists; remove the old one" in run.stderr
    assert (box.path / "traces" / "mine").read_text() == "kept"
    run = box.mixtrace("dump", "-d", plain.directory, "--otf2", "new", "-o", "file")
    assert run.status == 1 and "cannot use -o with --otf2" in run.stderr


def test_otf2_that_cannot_be_written_leaves_nothing(box, pic):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    run = box.mixtrace("dump", "-d", pic.directory, "--otf2", "out", preexec_fn=limit_files)
    assert run.status == 1 and "cannot write an OTF2 archive into out: " in run.stderr
    assert not (box.path / "out").exists()


CHATTER = """
#include <mpi.h>
int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 150000; i++) {
    char sent = 0, got;
    MPI_Sendrecv(&sent, 1, MPI_CHAR, rank, i, &got, 1, MPI_CHAR, rank, i, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
"""


def test_messages_beyond_memory_go_to_scratch_space(box):
    """These need over 150 MB if all are in memory."""

    def limit_memory():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Each CPU would get a thread.
        resource.setrlimit(resource.RLIMIT_DATA, (80 << 20, 80 << 20))

    job = record_job(box, 2, "-P main --no-libcall", box.compile(CHATTER, compiler="mpicc.openmpi"))
    dump = ["dump", "-d", job.directory]
    box.mixtrace(*dump, "--perfetto", "-o", "p", preexec_fn=limit_memory).ok()
    box.mixtrace(*dump, "--otf2", "out", preexec_fn=limit_memory).ok()
    received = box.run("sh", "-c", "otf2-print out/traces.otf2 | grep -c '^MPI_RECV '").ok()
    assert int(received.stdout) == 300_000
    assert not list(box.tmp.glob("mixtrace-*"))

    run = box.mixtrace(*dump, "--perfetto", "-o", "q", env={"TMPDIR": "missing"})
    assert run.status == 1 and "cannot keep working data in missing: " in run.stderr


def speedscope_calls(file):
    """Checks what speedscope insists on: events in order, that nest and end."""
    document = json.loads(file.read_text())
    frames, calls = document["shared"]["frames"], Counter()
    for profile in document["profiles"]:
        times = [profile["startValue"], *(e["at"] for e in profile["events"]), profile["endValue"]]
        assert times == sorted(times)
        stack = []
        for event in profile["events"]:
            if event["type"] == "O":
                stack.append(event["frame"])
                calls[frames[event["frame"]]["name"]] += 1
            else:
                assert stack.pop() == event["frame"]
        assert not stack
    del calls["[estimated start]"]  # A remark on a call, and none itself.
    return document, calls


def test_speedscope_has_a_profile_for_each_thread(plain):
    document, calls = speedscope_calls(export(plain, "--speedscope", "plain.json")[0])
    assert calls == plain.all_counts()
    assert len(document["profiles"]) == 2
    (frame,) = (each for each in document["shared"]["frames"] if each["name"] == "weigh")
    assert frame["file"].endswith("viewed.c") and 18 < frame["line"] < 21


def test_speedscope_obeys_filters_and_rank(pic):
    options = "--rank 1 -D 4"
    document, calls = speedscope_calls(export(pic, f"--speedscope {options}", "pic.json")[0])
    assert calls == pic.all_counts(options)
    assert all(profile["name"].startswith("rank 1: ") for profile in document["profiles"])


def test_speedscope_says_what_never_returned(crashed):
    assert "2 calls never returned" in export(crashed, "--speedscope", "crash.json")[1]


def test_a_thread_stays_one_track_across_fork_and_exec(box, app):
    trace = box.record("-P.", app, "exec")
    document, calls = speedscope_calls(export(trace, "--speedscope", "exec.json")[0])
    assert len(document["profiles"]) == 4 and calls["weigh"] == 2
    assert Archive(trace).calls == calls
    file, _ = export(trace, "--perfetto", "exec.pftrace")
    counts, arguments = query_perfetto(box, file, CALL_COUNTS, arguments_of("main"))
    assert dict(counts) == calls
    assert sorted(arguments) == [["debug.entry", "before fork"], ["debug.exit", "exec"]]


@pytest.mark.parametrize("option", ["--html", "--perfetto", "--speedscope"])
def test_a_terminal_is_spared(box, plain, option):
    ours, theirs = pty.openpty()
    run = box.mixtrace("dump", "-d", plain.directory, option, stdout=theirs)
    os.close(ours)
    os.close(theirs)
    assert run.status == 1 and "add -o FILE" in run.stderr
