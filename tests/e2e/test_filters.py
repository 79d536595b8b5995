"""Every filter and trigger action, when recording and when reading."""

import re
import shutil
import signal
import struct

import pytest

from bench.environment import MIXTRACE, SOURCE
from kernel_rows import without_scheduler_rows
from support import Trace, await_condition

SAMPLE = SOURCE / "tests" / "samples" / "tree"
WHOLE = "main{load{atoi leaf} work{nap{usleep} leaf fact{fact{fact}}}}"
NO_START_UP = "-N '^__'"
TRAILER = "\nuftrace stopped tracing with remaining functions\n" + "=" * 48 + "\n"


@pytest.fixture(scope="module")
def programs(module_box):
    source = (SAMPLE / "tree.c").read_text()
    flags = {"pg": "-pg", "plain": "", "cyg": "-finstrument-functions"}
    return {
        kind: module_box.compile(source, f"-g -O0 {flags[kind]}", name=f"tree-{kind}")
        for kind in flags
    }


@pytest.fixture
def tree(programs):
    return programs["pg"]


@pytest.fixture(scope="module")
def whole(module_box, programs):
    return module_box.record(f"--srcline {NO_START_UP} -A fact@arg1", programs["pg"])


@pytest.fixture
def sample(box):
    """A recording by uftrace, whose times are fixed."""
    shutil.copytree(SAMPLE / "trace", box.path / "sample")
    return Trace(box, box.path / "sample", None)


def rows(trace, options=""):
    text = trace.replay(f"-f none {NO_START_UP} {options}")
    return re.sub(r"task: \d+", "task", text)


def lines(*texts):
    return "".join(text + "\n" for text in texts)


# No call lasts an hour, so none of these depends on the machine's speed.
@pytest.mark.parametrize(
    "options, expected",
    [
        ("-F work -N fact", "work{nap{usleep} leaf}"),
        ("-F fact -N work", ""),
        ("-N work -F work -D1", "work"),
        ("-F work -N work", ""),
        ("-F ^l", "load{atoi leaf} leaf"),
        ("-F 'l*' --match glob", "load{atoi leaf} leaf"),
        ("-F 'l*' --match simple", WHOLE),
        ("-F .@plt", "atoi usleep"),
        ("-N .@libc", WHOLE),
        ("-C leaf", "main{load{leaf} work{leaf}}"),
        ("-C leaf -t 1h", ""),
        ("-C nosuch", WHOLE),
        ("-T atoi@caller -C nap", "main{load{atoi} work{nap}}"),
        ("-F work -D 2", "work{nap leaf fact}"),
        ("-F work@depth=2", "work{nap leaf fact}"),
        ("-F work@depth=1,trace_off,finish", "work"),
        ("-T work@depth=1", "main{load{atoi leaf} work}"),
        ("-T work@depth=0", "main{load{atoi leaf}}"),
        ("-T work@depth=3 -T work@DEPTH=1", "main{load{atoi leaf} work}"),
        ("-D 2 -T fact@depth=2", "main{load work{fact{fact{fact}}}}"),
        ("-F main@depth=1 -F nap", "main{nap{usleep}}"),
        ("-T 'load@filter;atoi@notrace'", "load{leaf}"),
        ("-t 1h -T leaf@trace", "main{load{leaf} work{leaf}}"),
        ("-C atoi -T nap@trace", "main{load{atoi} work{nap}}"),
        ("-T work@time=1h", "main{load{atoi leaf}}"),
        ("-t 1h -T load@time=0", "main{load{atoi leaf}}"),
        ("-Z 40", "main{work{fact{fact{fact}}}}"),
        ("-Z 17", "main{load{leaf} work{nap leaf fact{fact{fact}}}}"),
        ("-T work@size=40", "main{load{atoi leaf} work{fact{fact{fact}}}}"),
        ("-Z 40 -T load@size=1", "main{load{atoi leaf} work{fact{fact{fact}}}}"),
        ("-T nap@trace_off -T fact@trace_on", "main{load{atoi leaf} work{fact{fact{fact}}}}"),
        ("-T nap@traceoff -T fact@trace-on", "main{load{atoi leaf} work{fact{fact{fact}}}}"),
        ("-F load -T nap@trace_off", "load{atoi leaf}"),
        ("--trace=off", ""),
        ("--disable -T main@trace_on", WHOLE),
        ("-T 'fact@filter,if:arg1==2'", "fact{fact}"),
        ("-F 'fact@if:arg1/i32 < 0x2'", "fact"),
        ("-F 'fact@if:arg1>=-1'", "fact{fact{fact}}"),
        ("-F 'fact@if:arg1/u>=-1'", ""),
        ("-F fact -N 'fact@if:arg1 != 3' -F work -D2", "work{nap leaf fact}"),
        ("-F 'fact@if:arg1&4'", ""),
        ("-F 'fact@if:arg1&6'", "fact{fact{fact}}"),
        ("-L tree", WHOLE),
        ("-L tree-pg.c", "main{load{leaf} work{nap leaf fact{fact{fact}}}}"),
        ("-L tree-pg.c@hide", "atoi usleep"),
        ("-F work -F work@clear", WHOLE),
        ("-N work -C leaf -N work@clear -C leaf@clear", WHOLE),
        ("-T work@filter,depth=1 -T work@clear", WHOLE),
        (
            "-T work@filter,depth=2,time=1h -T work@clear=time+filter -N load",
            "main{work{nap leaf fact}}",
        ),
    ],
)
def test_a_filter_means_the_same_when_recording_and_reading(box, tree, whole, options, expected):
    recorded = box.record(options, tree)
    recorded.run.ok()
    assert without_start_up(recorded.tree()) == expected
    assert whole.tree(f"--no-args {options}") == expected


def without_start_up(tree):
    return re.sub(r"__\w+ ?", "", tree)


def test_readers_refuse_a_recording_without_any_record(box, tree):
    trace = box.record("--no-event --trace=off", tree)
    result = box.mixtrace("replay", "-d", trace.directory)
    assert (result.status, result.stdout) == (255, "")
    assert re.match("WARN: cannot open record data: .*: No data available", result.stderr)
    assert "exited with code: 0" in trace.view("info").stdout


@pytest.mark.parametrize("kind, how", [("plain", "-P."), ("cyg", "")])
@pytest.mark.parametrize(
    "options, expected",
    [
        ("-t 1h -T leaf@trace", "main{load{leaf} work{leaf}}"),
        ("-t 1h -T load@time=0", "main{load{atoi leaf}}"),
        ("-t 1h -C leaf@time=0", "main{load{leaf} work{leaf}}"),
        ("-t 1h --trace=off -T leaf@trace_on -T fact@trace", "work{fact{fact{fact}}}"),
        ("-Z 17 -N work -N leaf", "main{load}"),
    ],
)
def test_pruning_and_other_sources_of_calls_change_no_result(
    box, programs, kind, how, options, expected
):
    assert box.record(f"{how} {options}", programs[kind]).tree() == expected


def test_a_trigger_costs_only_the_function_that_it_names_its_pruning(box, programs):
    def pruned(options):
        summary = box.record(f"-P. -t 1h {options}", programs["plain"]).run.ok().stderr
        return int(re.search(r"(\d+) pruned", summary)[1])

    assert pruned("") == pruned("-H leaf -T leaf@color=red") == pruned("-T leaf@trace") + 1 > 0


def test_a_filter_on_a_function_that_is_not_traced_selects_nothing(box, programs):
    trace = box.record("-P main -F work", programs["plain"])
    assert "-F work matched no traced function" in trace.run.stderr
    assert trace.tree() == ""


def test_hiding_acts_only_when_reading(box, tree, whole):
    hidden = "main{load{atoi leaf} nap{usleep} leaf fact{fact{fact}}}"
    assert whole.tree("--no-args -H work") == whole.tree("--no-args -T work@hide") == hidden
    assert whole.tree("--no-args -H work -D2") == "main{load nap leaf fact}"
    assert box.record(f"-H work -T load@hide {NO_START_UP}", tree).tree() == WHOLE


def test_a_condition_on_an_argument_that_was_not_recorded_holds(sample):
    assert sample.tree("-F 'fact@if:arg1==2'") == "fact{fact{fact}}"


def test_time_filters_go_by_duration(box, tree, sample):
    assert sample.tree("-t 1ms") == "main{work{nap{usleep}}}"
    assert sample.tree("-t 1000us -T leaf@trace") == "main{load{leaf} work{nap{usleep} leaf}}"
    assert sample.tree("-F main -T work@time=1ms") == "main{load{atoi leaf} work{nap{usleep}}}"
    assert sample.tree("-F fact -t 290ns") == "fact{fact}"
    assert box.record("-t 1h -T work@time=1ms", tree).counts()["usleep"] == 1


def test_late_tracing_closes_up_when_recording_and_keeps_its_depth_when_reading(box, tree, sample):
    options = "--trace=off -T fact@trace_on"
    fact = ["fact() {", "  fact() {", "    fact();", "  } /* fact */", "} /* fact */"]
    recorded = box.record(options, tree)
    assert rows(recorded) == lines(*fact, "} /* work */", "} /* main */")
    assert recorded.counts() == {"main": 1, "work": 1, "fact": 3}
    deep = ["    " + row for row in fact]
    assert rows(sample, options) == lines(*deep, "  } /* work */", "} /* main */")
    live = box.mixtrace("live", "-fnone", *options.split(), tree).ok()
    assert without_scheduler_rows(live.stdout) == rows(sample, options)


UP_TO_WORK = [
    "main() {",
    "  load() {",
    "    atoi();",
    "    leaf();",
    "  } /* load */",
    "  work() {",
]


def test_calls_that_return_while_tracing_is_off_stay_open(box, tree, sample):
    remaining = TRAILER + lines("task", "[1] work", "[0] main", "")
    assert rows(box.record("-T nap@trace_off", tree)) == lines(*UP_TO_WORK) + remaining
    assert rows(sample, "-T nap@trace_off") == lines(*UP_TO_WORK)
    assert sample.all_counts("-F main -T nap@trace_off") == {"load": 1, "atoi": 1, "leaf": 1}


@pytest.mark.parametrize("trigger", ["trace_off", "finish"])
def test_a_sleep_while_tracing_is_off_closes_no_call(box, trigger):
    source = """
    #include <unistd.h>
    void last(void) {} void work(void) { last(); }
    int main(void) { work(); usleep(10000); }"""
    trace = box.record(f"-T last@{trigger}", box.compile(source, "-pg"))
    assert rows(trace).endswith(lines("[1] work", "[0] main", ""))


def test_finish_ends_the_recording_and_the_program_runs_on(box, tree):
    trace = box.record("-T nap@finish -T fact@trace_on", tree)
    trace.run.ok()
    remaining = TRAILER + lines("task", "[2] nap", "[1] work", "[0] main", "")
    assert rows(trace) == lines(*UP_TO_WORK, "    nap() {") + remaining
    assert "terminated by finish trigger" in trace.view("info").stdout
    assert box.record("-t 1h -T nap@finish", tree).tree() == "main{work{nap}}"


THREADS = """
#include <pthread.h>
void on(void) {} void off(void) {} void seen(void) {} void unseen(void) {}
void* run(void* function) { ((void (*)(void))function)(); return 0; }
#define ELSEWHERE(f) { pthread_t t; pthread_create(&t, 0, run, f); pthread_join(t, 0); }
int main(void) { ELSEWHERE(off); unseen(); ELSEWHERE(on); seen(); }
"""


def test_a_switch_acts_on_all_threads_and_tid_picks_some(box):
    app = box.compile(THREADS, "-pg")
    options = "-T on@trace_on -T off@trace_off --no-libcall -H run"
    trace = box.record(options, app)
    assert trace.trees("-H run") == ["main{seen}", "on"]
    trace = box.record("", app)
    assert trace.trees(options) == ["main{seen}", "on"]
    tids = {call.name: call.tid for call in trace.calls()}
    assert trace.trees(f"--tid {tids['on']} --tid {tids['off']}") == ["run{off}", "run{on}"]


def test_recover_lets_a_function_see_its_real_caller(box):
    source = """
    extern char __executable_start, etext;
    int from_here(void) { char* to = __builtin_return_address(0);
                          return to > &__executable_start && to < &etext; }
    int main(void) { return from_here(); }"""
    trace = box.transparent("-P. -T from_here@recover", box.compile(source), status=1)
    assert trace.tree() == "main{from_here}"


@pytest.mark.parametrize("options", ["-e", "-T main@recover"])
def test_the_last_unseen_returns_are_closed_at_exit(box, tree, sample, options):
    assert rows(box.record(options, tree)) == rows(sample)


def test_a_call_of_exit_stays_open_under_estimated_returns(box):
    app = box.compile("#include <stdlib.h>\nint main(void) { exit(0); }", "-pg")
    assert rows(box.record("-e", app)).endswith(TRAILER + lines("task", "[1] exit", "[0] main", ""))


SIGNALS = """
#include <signal.h>
void first(void) {} void second(void) {} void third(void) {} void fourth(void) {}
int main(void) {
  first(); raise(SIGUSR1); second(); raise(SIGRTMIN + 1); third(); raise(SIGHUP);
  raise(SIGUSR1); fourth();
}
"""


def test_signals_switch_and_finish_tracing(box):
    options = "--trace=off --signal SIGUSR1@trace_on --signal 'rtmin+1@trace_off;1@finish'"
    trace = box.record(f"--no-libcall {options}", box.compile(SIGNALS, "-pg"))
    (call,) = trace.calls()
    assert call.name == "second"
    assert trace.run.ok().stdout == ""


def test_a_signal_to_the_recorder_reaches_the_trigger(box):
    source = """
    #include <signal.h>
    #include <unistd.h>
    void after(void) {}
    int main(void) {
      sigset_t set; sigemptyset(&set); sigaddset(&set, SIGUSR2); sigprocmask(SIG_BLOCK, &set, 0);
      write(1, "ready", 5); sigemptyset(&set); sigsuspend(&set); after();
    }"""
    app = box.compile(source, "-pg")
    process = box.start(MIXTRACE, "--disable", "--signal=USR2@trace_on", "-fnone", app)
    await_condition(lambda: "ready" in process.output(), "the program to wait")
    process.popen.send_signal(signal.SIGUSR2)
    shown = without_scheduler_rows(process.wait().ok().stdout)
    assert shown.endswith("} /* sigsuspend */\nafter();\n} /* main */\n")


def test_a_time_range_shows_only_the_exits_of_calls_open_at_its_start(sample):
    assert sample.view("replay", "-r 0~").stdout.startswith("#     TIMESTAMP      DURATION ")
    assert sample.view("replay", "-r 1ms~").stdout.startswith("#  ELAPSED   DURATION ")
    times = dict(
        reversed(row.split(" | "))
        for row in sample.view("replay", "-f time").stdout.splitlines()[1:]
    )
    nap, work_ends = times["    nap() {"].strip(), times["  } /* work */"].strip()
    assert rows(sample, f"-D3 -r {nap}~{work_ends}") == lines(
        "    nap();", "    leaf();", "    fact();", "  } /* work */"
    ) + TRAILER + lines("task", "[0] main", "")
    assert sample.all_counts(f"--no-sched -r {work_ends}~") == {"main": 1, "work": 1}


def test_a_time_range_counts_from_where_elapsed_does(sample):
    assert "282.417 ms | __monstartup();" in sample.view("replay", "-f elapsed").stdout
    assert sample.tree("-r 282.417ms~282.418ms") == "__monstartup"


def test_a_call_that_is_open_at_the_start_of_a_range_is_timed_from_there(sample):
    first = sample.view("replay", "-f duration,elapsed --no-event -r 283ms~").stdout.splitlines()[1]
    duration, _, elapsed, _, row = first.split(maxsplit=4)
    assert row == "|       } /* usleep */"
    assert float(duration) == pytest.approx(float(elapsed) - 283)


def test_a_time_range_and_a_time_filter_both_apply(sample):
    for options in "-t 1ms -r 0s~", "-r 0s~ -t 1ms":
        assert sample.tree(options) == "main{work{nap{usleep}}}"
    assert sample.tree("-r ~282.42ms -t 1ms") == ""


def test_backtrace_lists_even_the_callers_that_are_filtered(sample):
    assert sample.view("replay", "-f duration -F leaf -T leaf@backtrace -N load").stdout == lines(
        "# DURATION    FUNCTION",
        "  backtrace | /* [ 0] main */",
        "  backtrace | /* [ 1] work */",
        "   0.240 us | leaf();",
    )


def test_a_colour_goes_to_the_name(sample):
    codes = dict(red=91, green=32, blue=94, yellow=33, magenta=35, cyan=36, bold=1, gray=90)
    for colour, code in codes.items():
        options = f"-F nap -D1 -T nap@color={colour}"
        assert rows(sample, f"--color=yes {options}") == f"\033[{code}mnap\033[0m();\n"
    assert rows(sample, options) == "nap();\n"


def test_libname_names_the_library_of_a_call(whole):
    assert rows(whole, "--libname -F nap") == lines(
        "nap() {", "  usleep@libc.so.6();", "} /* nap */"
    )


def test_libname_is_in_the_closing_comment_too(whole):
    assert rows(whole, "--libname --no-merge -F atoi").endswith("} /* atoi@libc.so.6 */\n")


def test_libname_goes_by_the_symbol_files_of_a_recording_by_uftrace(sample):
    (sample.directory / "libc.so.6.sym").write_text("00000000000ff250 00000010 T usleep\n")
    assert rows(sample, "--libname -F ^[au]") == lines("atoi();", "usleep@libc.so.6();")


def self_times(trace, options):
    csv = trace.view("report", f"--format=csv -f self {options}").stdout.splitlines()[1:]
    return {name: int(time) for time, name in (row.split(",") for row in csv)}


def test_only_calls_dropped_for_time_callees_or_size_become_self_time(sample):
    all_times = self_times(sample, "")
    for options in ("-D1", "-N load", "-H work"):
        assert self_times(sample, options)["main"] == all_times["main"]
    load = all_times["load"] + all_times["atoi"]
    assert self_times(sample, "-C leaf")["load"] == self_times(sample, "-Z17")["load"] == load


@pytest.mark.parametrize("options", ["--no-sched", "--no-event", "-L nosuch"])
def test_hidden_sleep_is_no_self_time(sample, options):
    all_times, times = self_times(sample, ""), self_times(sample, options)
    assert "linux:schedule" not in times
    assert times["usleep"] == all_times["usleep"]


def test_sleep_that_a_caller_filter_drops_is_self_time(sample):
    all_times, times = self_times(sample, ""), self_times(sample, "-C usleep")
    assert "linux:schedule" not in times
    assert times["usleep"] == all_times["usleep"] + all_times["linux:schedule"]


def test_a_switch_during_exec_is_in_no_call(box):
    spawn = SAMPLE.parent / "spawn"
    shutil.copytree(spawn / "trace", box.path / "spawn")
    child, exec_time, switch, out = 11701, 399_307_104_956, 14, 1 << 13
    records = [
        struct.pack("<IHHiiQ", switch, flags, 24, child, child, exec_time + delay)
        for flags, delay in [(out, 1000), (0, 9000)]
    ]
    (box.path / "spawn" / "perf-cpu1.dat").write_bytes(b"".join(records))
    for view in "replay", "report", "graph":
        assert box.mixtrace(view, "-d", "spawn").ok().stdout == (spawn / f"{view}.txt").read_text()
    assert "linux:schedule" in box.mixtrace("report", "-d", "spawn", "--event-full").ok().stdout


def test_no_sched_preempt_keeps_voluntary_switches(sample):
    assert "linux:schedule" in sample.all_counts("--no-sched-preempt")


def test_event_full_shows_the_events_outside_all_calls(sample):
    assert "linux:task-exit" not in sample.view("replay").stdout
    text = sample.view("replay", "-f none --event-full").stdout
    assert text.endswith("} /* main */\n/* linux:task-exit */\n")
    assert text.startswith('/* linux:task-name (comm="tree") */\n')
    assert "linux:" not in sample.view("replay", "--event-full --no-event").stdout


def test_a_replay_that_a_time_filter_leaves_empty_has_no_header(sample):
    assert sample.view("replay", "-t 1s").stdout == "\n"


def test_readers_apply_default_opts_unless_they_are_told_otherwise(box, sample):
    (sample.directory / "default.opts").write_text("-t 1ms\n-N usleep --logfile stolen\n")
    assert sample.tree() == "main{work{nap}}"
    assert sample.tree("-t 0 -F load") == "load{atoi leaf}"
    assert not (box.path / "stolen").exists()


def test_a_saved_time_filter_does_not_hide_what_a_trigger_kept(box, tree):
    trace = box.record("-t 5000s -T atoi@trace", tree)
    assert (trace.directory / "default.opts").read_text() == "-t 5000s\n"
    assert trace.tree() == "main{load{atoi}}"


def test_live_applies_each_filter_once(box, tree):
    options = "-f none -F main -D3 -H work -N load -T leaf@backtrace -T fact@depth=1,if:arg1==0"
    live = box.mixtrace(*options.split(), "-N", "fact@if:arg1==2", tree).ok()
    assert without_scheduler_rows(live.stdout) == lines(
        "main() {", "  nap();", " /* [ 0] main */", " /* [ 1] work */", "  leaf();", "  fact();",
        "} /* main */",
    )  # fmt: skip


@pytest.mark.parametrize(
    "option, value, message",
    [
        ("-T", "main@color=gren", "did you mean 'green'"),
        ("-T", "main@time=fast", "'time=fast' in -T"),
        ("-H", "main@depth=-1", "from 0 to 65535"),
        ("-L", "a.c@depth=1", "only 'hide'"),
        ("-r", "1ms", "it has no ~"),
        ("-r", "2ms~1ms", "ends before it starts"),
        ("--signal", "SIGUSR@finish", "did you mean SIGUSR1"),
        ("--signal", "KILL@finish", "cannot be caught"),
        ("--signal", "USR1@finsh", "did you mean 'finish'"),
        ("--trace", "of", "on or off"),
    ],
)
def test_a_bad_value_stops_the_command_before_the_program_runs(box, option, value, message):
    result = box.mixtrace("--force", option, value, "echo", "ran")
    assert (result.status, result.stdout) == (1, "")
    assert message in result.stderr
