"""Scheduler events, and the time on the CPU that follows from them."""

import json
import os
import re
import signal
from collections import Counter

import pytest

from bench.environment import MIXTRACE, SOURCE
from kernel_rows import PREEMPTION, SLEEP, paths, report_rows, steady_paths
from support import Trace, await_condition

OWN = "-P ^do_ --no-libcall"
MILLISECOND = 1_000_000


@pytest.fixture(scope="module")
def app(module_box):
    program = module_box.compile("kernel_side.c", "-O0 -pthread")
    if module_box.run(program, "try_perf").status != 0:
        pytest.skip("perf_event_open is not allowed here")
    return program


def record(box, options, *command, **how):
    trace = box.record(f"{OWN} {options}", *command, **how)
    trace.run.ok()
    return trace


@pytest.fixture(scope="module")
def waits(module_box, app):
    return record(module_box, "", app, "do_waits")


def test_a_sleep_and_a_preemption_are_told_apart(waits):
    shown = paths(waits)
    assert f"do_waits/do_sleep/{SLEEP}" in shown
    assert f"do_waits/do_lose_cpu/{PREEMPTION}" in shown
    assert waits.run.stderr.count("; 4 calls kept") == 1


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("", {SLEEP, PREEMPTION}),
        ("--no-sched-preempt", {SLEEP}),
        ("--no-sched", set()),
        ("--no-event", set()),
        ("-C do_sleep", set()),
    ],
)
def test_options_hide_them_when_reading(waits, options, left):
    assert {name for name in waits.all_counts(options) if name.startswith("linux:")} == left


@pytest.mark.parametrize(
    ("options", "switches", "task_events", "why"),
    [
        ("", True, True, None),
        ("--no-sched", False, True, None),
        ("--no-event", False, False, None),
        ("--no-event -E linux:schedule", True, True, None),
        ("-E demo:tick", False, False, "-E replaces the default events"),
        ("-C do_rename", False, True, "-C and -L imply --no-sched"),
    ],
)
def test_options_choose_them_when_recording(box, app, options, switches, task_events, why):
    trace = record(box, options, app, "do_tasks")
    shown = trace.view("replay", "--event-full").stdout
    assert ("linux:sched" in shown, "linux:task-name" in shown) == (switches, task_events)
    reason = re.search(r"# no scheduler events : ([^;\n]*)", trace.view("info").stdout)
    assert (reason and reason[1]) == why


def test_a_sleep_while_tracing_is_off_is_no_time_on_the_cpu(box, app):
    trace = record(box, "-T do_sleep@trace_off -T do_compute@trace_on", app, "do_waits")
    rows = report_rows(trace, "-f total,on-cpu")
    assert "do_sleep" not in rows
    assert rows["do_waits"]["total_ns"] - rows["do_waits"]["cpu_time_ns"] > 10 * MILLISECOND


def test_tasks_are_born_renamed_and_end(box, app):
    trace = record(box, "", app, "do_tasks")
    inside = ['do_rename/linux:task-name (comm="new "name"")', "do_quit/linux:task-exit"]
    assert [path for path in paths(trace) if "linux:task" in path] == inside
    names = Counter(path.split("/")[-1] for path in paths(trace, "--event-full"))
    assert (names["linux:task-new"], names["linux:task-exit"]) == (2, 3)
    assert SLEEP not in paths(trace) and SLEEP in paths(trace, "--event-full")


def test_no_switch_is_missed_or_made_up(box, app):
    trace = record(box, "", app, "do_naps")
    shown = Counter(paths(trace))
    in_naps = shown[f"do_naps/do_nap/{SLEEP}"]
    assert 0 < in_naps <= int(trace.run.stdout) <= in_naps + shown[f"do_naps/{SLEEP}"]


def test_they_go_on_after_exec(box, app):
    shown = steady_paths(record(box, "", app, "do_exec"))
    assert f"do_exec/do_sleep/{SLEEP}" in shown and f"do_sleep/{SLEEP}" in shown


def test_time_on_the_cpu_is_the_total_less_both_kinds_of_stretch(waits):
    rows = report_rows(waits, "-f total,on-cpu")
    off_cpu = rows[SLEEP]["total_ns"] + rows[PREEMPTION]["total_ns"]
    assert rows["do_waits"]["cpu_time_ns"] == rows["do_waits"]["total_ns"] - off_cpu
    assert rows[SLEEP]["cpu_time_ns"] == 0
    assert rows["do_compute"]["cpu_time_ns"] > 10 * MILLISECOND
    hidden = report_rows(waits, "-f on-cpu --no-sched -D 1")
    assert hidden["do_waits"]["cpu_time_ns"] == rows["do_waits"]["cpu_time_ns"]


def test_the_cpu_time_filter_keeps_what_was_slow_by_itself(waits):
    rows = report_rows(waits, "-f total,on-cpu")
    limit = rows["do_sleep"]["cpu_time_ns"] + 1
    assert rows["do_sleep"]["total_ns"] > limit
    assert "do_sleep" in waits.counts(f"-t {limit}ns")
    assert "do_sleep" in waits.counts(f"--cpu-time-filter {limit - 1}ns")
    for command in "replay", "report", "graph", "dump --chrome", "dump --speedscope":
        name, _, options = command.partition(" ")
        shown = waits.view(name, f"{options} --cpu-time-filter {limit}ns").stdout
        assert "do_compute" in shown and "do_sleep" not in shown and "linux:" not in shown, command
    assert (
        "were left out (--cpu-time-filter)" in waits.view("report", "--cpu-time-filter 1ms").stderr
    )


def test_a_time_filter_hides_short_stretches_but_they_still_count(box, app):
    trace = record(box, "-t 10ms", app, "do_dozes")
    row = report_rows(trace, "-f total,on-cpu")["do_dozes"]
    stretches = re.findall(
        r"^ *(\S+) +\d+: \[event\] linux:sched-", trace.view("dump").stdout, re.M
    )
    times = [int(time.replace(".", "")) for time in stretches]
    durations = [back - out for out, back in zip(times[::2], times[1::2], strict=True)]
    assert row["total_ns"] - row["cpu_time_ns"] == sum(durations) > 0
    counts = trace.all_counts()
    assert counts[SLEEP] + counts[PREEMPTION] == sum(time >= 10 * MILLISECOND for time in durations)


def test_recursive_calls_count_their_time_off_the_cpu_once(box, app):
    rows = report_rows(record(box, "", app, "do_dozes"), "-f total,self,on-cpu")
    assert rows["do_doze"]["cpu_time_ns"] == rows["do_doze"]["self_ns"] > 0


def test_the_cpus_of_each_function_are_known_and_exported(box, app):
    first, *_, last = 2 * sorted(os.sched_getaffinity(0))
    trace = record(box, "", app, "do_move", env={"FIRST_CPU": str(first), "LAST_CPU": str(last)})
    trace.view("dump", "--uftrace exported")
    for each in trace, Trace(box, box.path / "exported", trace.run):
        rows = each.view("report", "-f cpu-count,cpu-list").stdout
        assert re.search(rf"^ +1 +{first} +do_on_first$", rows, re.M), rows
        assert re.search(rf"^ +1 +{last} +do_on_last$", rows, re.M), rows


def test_uftraces_recordings_have_time_on_the_cpu_too(box):
    trace = Trace(box, SOURCE / "tests" / "samples" / "tree" / "trace", None)
    assert trace.view("report", "-f total,on-cpu -s on-cpu -F nap").stdout.splitlines()[2:] == [
        "    2.150 ms   32.538 us  nap",
        "    2.147 ms   29.374 us  usleep",
        "    2.117 ms              linux:schedule",
    ]
    assert trace.tree("--cpu-time-filter 10us") == "main{work{nap{usleep}}}"


def test_the_tui_has_the_field_and_the_filter(tmux, waits):
    tmux.mixtrace(f"tui -d {waits.directory} -f +on-cpu")
    tmux.await_text("TOTAL TIME    CPU TIME : FUNCTION", "do_sleep", PREEMPTION)
    tmux.press("R", "f", "End", "k", "Space", "Enter", "s", "s", "s")
    tmux.await_text("CALL   *CPU TIME  FUNCTION")
    assert re.search(rf"{SLEEP} +0\.0%", tmux.screen())
    tmux.resize(68, 24)
    tmux.await_text("  …(pre-empted)")
    limit = report_rows(waits, "-f on-cpu")["do_sleep"]["cpu_time_ns"] + 1
    tmux.press("L")
    tmux.type(f"--cpu-time-filter {limit}ns\r")
    tmux.await_text("do_compute", "[1 note: I]", without="do_sleep")


def test_the_tui_finds_events_outside_calls_when_asked_later(box, tmux, app):
    tmux.mixtrace(f"tui -d {record(box, '-F do_rename', app, 'do_tasks').directory} --report")
    tmux.await_text("do_rename")
    tmux.press("L")
    tmux.type("--event-full --no-sched-preempt\r")
    tmux.await_text("do_rename", SLEEP, without="Filters:")


def test_where_perf_is_forbidden_the_rest_works_and_info_says_why(box, app):
    command = [MIXTRACE, "record", *OWN.split(), "-d", "data", app, "brief"]
    trace = Trace(box, "data", box.run(app, "without_perf", *command).ok())
    assert "WARN" not in trace.run.stderr
    assert paths(trace) == ["do_save", "do_nap", "do_sleep"]
    why = "perf_event_open failed: Operation not permitted; "
    assert f"# no scheduler events : {why}" in trace.view("info").stdout
    for options in "-f on-cpu", "--cpu-time-filter 1ms":
        assert f"all time counts as on the CPU: {why}" in trace.view("report", options).stderr
    assert trace.view("report").stderr == ""


def test_a_job_says_so_if_only_some_ranks_have_them(box, app):
    ranks = box.compile("ranks.c", compiler="mpicc", name="ranks")
    command = ["-n", "1", "env", "MIXTRACE_SCHED=1", MIXTRACE, "record", "-P.", "-d", "job", ranks]
    other = [word.replace("SCHED=1", "SCHED=0") for word in map(str, command)]
    trace = Trace(box, "job", box.run("mpirun", *command, ":", *other).ok())
    assert "some processes have no scheduler events" in trace.view("report", "-f on-cpu").stderr
    assert trace.view("report", "-f on-cpu --rank 0").stderr == ""


def test_a_wait_is_blamed_on_the_function_that_slept(box, app):
    source = """#include <mpi.h>
        #include <unistd.h>
        void dawdle(void) { usleep(300000); }
        int main(int count, char** words) {
          MPI_Init(&count, &words);
          MPI_Comm_rank(MPI_COMM_WORLD, &count);
          if (count == 1) dawdle();
          MPI_Barrier(MPI_COMM_WORLD);
          return MPI_Finalize();
        }"""
    command = [MIXTRACE, "record", "-P.", "--no-libcall", "-d", "job"]
    command.append(box.compile(source, compiler="mpicc"))
    trace = Trace(box, "job", box.run("mpirun", "-n", "2", *command).ok())
    assert trace.all_counts("-F dawdle")[SLEEP] > 0
    shown = trace.view("report", "--waits").stdout
    assert "dawdle" in shown and "linux:" not in shown


def test_lost_switches_are_counted_and_the_rest_stays_sound(box, app):
    trace = record(box, "", app, "do_switch_flood")
    lost = re.search(r"perf lost at least ([\d,]+) scheduler event", trace.run.stderr)
    assert lost and f"# gap                 : {lost[0]}" in trace.view("info").stdout
    assert trace.tree() == "do_switch_flood{do_sleep}"


def test_a_killed_recorder_leaves_the_sleep_that_the_program_hung_in(box, app):
    command = [MIXTRACE, "record", *OWN.split(), "-d", "data", app, "do_hang"]
    recorder = box.start(*command)

    def hangs():
        return (
            "/* linux:sched-out */\n\nuftrace stopped"
            in box.mixtrace("replay", "-d", "data").stdout
        )

    await_condition(recorder.output, "the program")
    await_condition(hangs, "a checkpoint inside the sleep")
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    assert hangs()


def test_the_version_lists_these_features(box):
    assert {"perf", "sched", "kernel"} <= set(box.mixtrace("--version").ok().stdout.split())


def test_a_thread_that_polls_takes_little_room_and_keeps_its_totals(box, app):
    poller = box.compile("""
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        void poll_device(void) {
          for (int i = 0; i < 3000; i++) usleep(100 + i * 7919 % 200);
        }
        int main(void) { poll_device(); printf("%ld", clock() * 1000); }""")
    options = "-P poll_device --no-libcall --no-samples -t 200ms"
    evened = box.record(options, poller)
    exact = box.record(options + " -E linux:schedule", poller, data="exact")

    def size(trace):
        return sum(path.stat().st_size for path in trace.directory.glob("events-*"))

    assert size(evened) * 3 < size(exact)
    rows = json.loads(evened.view("report", "--format=json").stdout)
    (row,) = (row for row in rows if row["function"] == "poll_device")
    assert row["total_ns"] > 590_000_000
    assert row["self_ns"] < int(evened.run.stdout) + 200_000_000
