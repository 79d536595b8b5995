"""Hot, short functions lose their hooks under -t. Ticks must still find each slow call."""

import itertools
import json
import os
import platform
import re
import signal
from collections import Counter

import pytest

import planted
from bench.environment import MIXTRACE, SOURCE
from support import CXX_COMPILERS, EMULATED, Trace, await_condition, parse_replay

# qemu-user has no perf, and two of the kernel's ticks may take 20 ms.
THRESHOLD_MICROS = 20_000 if EMULATED else 1_000
SLOW_MICROS = 3 * THRESHOLD_MICROS
OPTIONS = f"-P. -t {THRESHOLD_MICROS}us"
native_only = pytest.mark.skipif(EMULATED, reason="qemu-user has no perf events or seccomp")


def rested_hooks(trace):
    return int(re.search(r"^rested_hooks:(\d+)", (trace.directory / "info").read_text(), re.M)[1])


def paths(trace, start):
    """Of every call, from the first caller whose name begins so."""
    found = Counter()
    for call in trace.calls():
        names = call.stack()
        first = next((at for at, name in enumerate(names) if name.startswith(start)), None)
        if first is not None:
            found[" ".join(names[first:])] += 1
    return found


@pytest.mark.parametrize(
    ("seed", "compiler", "flags"),
    [
        (1, "g++", "-O2"),
        (2, "g++", "-O0"),
        (3, "clang++", "-O2"),
        (4, "g++", "-O2 -fno-plt"),
        (5, "clang++", "-O1 -fno-omit-frame-pointer"),
        (6, "g++", "-O3 -fcf-protection" if not EMULATED else "-O2 -mbranch-protection=pac-ret"),
    ],
)
def test_planted_slow_calls_are_found_as_with_every_hook(box, seed, compiler, flags):
    program = planted.generate(seed, hot_calls=60_000)
    flags += f" -fPIC -pthread -DSLOW_MICROS={SLOW_MICROS}"
    library = box.compile(program.library, f"{flags} -shared", compiler=compiler, name="libend.so")
    app = box.compile(program.main, f"{flags} {library} -rdynamic", compiler=compiler)
    options = OPTIONS + (" -P .@libend" if seed % 2 else "")

    resting = box.transparent(options, app)
    hooked = box.transparent(f"{options} --no-prune", app, data="hooked.data")

    assert rested_hooks(resting) >= len(program.callees) // 2
    assert rested_hooks(hooked) == 0
    # A pre-emption can make any call slow, and so add to either trace.
    wanted = {" ".join(path.split()[:end]) for path in program.slow_paths for end in range(1, 7)}
    for trace in resting, hooked:
        found = paths(trace, "planted_")
        assert {path: found[path] for path in wanted} == dict.fromkeys(wanted, 1)
        for call in trace.calls():
            if call.name in program.callees and call.parent and call.parent.name in program.callees:
                assert call.name in program.callees[call.parent.name], call.stack()


@pytest.fixture(scope="module", params=CXX_COMPILERS[:1] if EMULATED else CXX_COMPILERS)
def app(module_box, request):
    flags = "-O2 -pthread -fno-optimize-sibling-calls"
    return module_box.compile("resting.cpp", flags, compiler=request.param, name=request.param)


def run(box, app, scenario, options=OPTIONS, **how):
    trace = box.transparent(options, app, scenario, SLOW_MICROS, **how)
    assert rested_hooks(trace) >= 3
    return trace


@pytest.mark.parametrize(
    ("scenario", "path", "count"),
    [
        ("callee", "scenario outer inner seldom_called", 1),
        ("backtrace", "scenario outer inner", 1),
        ("recursion", f"scenario {'descend ' * 301}outer inner", 1),
        ("exceptions", "scenario outer inner throw_many", 1),
        ("raw", "scenario outer inner nap_without_library", 1),
        ("longjmp", "scenario outer inner", 3),
        ("cancel", "cancelled outer inner wait_for_ever", 1),
        ("handler", "scenario outer inner raise_signal raise handler outer inner", 1),
        ("spawn", "scenario outer inner", 1),
        ("altstack", "scenario outer inner", 1),
        ("nodefer", "scenario outer inner", 1),
        ("switch", "leave_the_stack outer inner switch_away swapcontext", 1),
        ("abandon", "scenario outer inner", 1),
    ],
    ids=lambda value: value if str(value).isalpha() else "",
)
def test_a_slow_call_is_kept_at_its_true_depth(box, app, scenario, path, count):
    trace = run(box, app, scenario)
    assert paths(trace, path.split()[0])[path] == count
    assert "WARN" not in trace.run.stderr


@native_only
def test_the_resting_callers_of_vfork_are_kept(box, app):
    calls = run(box, app, "vfork").calls()
    lending = next(call for call in calls if call.name == "vfork")
    assert lending.stack()[-4:] == ["outer", "inner", "lend_to_child", "vfork"]


def test_threads_share_the_marks(box, app):
    counts = run(box, app, "crowd").counts("-F run_crowd -F descend")
    assert counts["inner"] >= 40 and counts["descend"] >= 40 * 501


def test_beyond_the_deepest_stack_the_outer_calls_are_kept(box, app):
    assert run(box, app, "abyss").counts("-F scenario")["descend"] > 1000


def test_each_slow_call_in_a_fiber_is_counted_once(box, app):
    counts = run(box, app, "fibers").counts("-F scenario")
    assert (counts["fiber"], counts["outer"], counts["inner"]) == (2, 6, 6)


def test_the_programs_own_profiler_sees_its_stack(box, app):
    assert paths(run(box, app, "profiler"), "scenario")["scenario outer inner"] >= 1


def test_an_estimated_start_is_marked_and_close_to_the_truth(box, app):
    trace = run(box, app, "callee")
    text = trace.view("replay", "-F scenario").stdout
    marked = [line for line in text.splitlines() if "estimated" in line]
    assert [name for name in ("outer", "inner", "seldom_called") if name in "".join(marked)] == [
        "outer",
        "inner",
    ]
    times = {call.name: call.seconds for call in trace.calls("-F scenario")}
    assert SLOW_MICROS / 1e6 <= times["seldom_called"] <= times["inner"] <= times["scenario"]

    document = json.loads(trace.view("dump", "--speedscope -F scenario").stdout)
    frames = document["shared"]["frames"]
    opened = [
        frames[e["frame"]]["name"] for e in document["profiles"][0]["events"] if e["type"] == "O"
    ]
    before = [name for name, then in itertools.pairwise(opened) if then == "[estimated start]"]
    assert {"outer", "inner"} <= set(before) and "seldom_called" not in before


def test_a_crash_shows_the_resting_callers(box, app):
    trace = box.transparent(OPTIONS, app, "crash", SLOW_MICROS, status=128 + signal.SIGSEGV)
    assert paths(trace, "scenario")["scenario outer inner"] == 1
    frames = re.findall(r"^  #\d+ +(\w+)", trace.run.stderr, re.M)
    assert frames[:5] == ["crash", "inner", "outer", "scenario", "main"]


def kill_once_replay_shows(box, app, *stack):
    recorder = box.start(MIXTRACE, "record", *OPTIONS.split(), app, "hang", SLOW_MICROS)
    pid = int(await_condition(recorder.output, "the program to hang"))

    def shows_stack():
        calls = parse_replay(box.mixtrace("replay").stdout)
        return any(tuple(call.stack()[-len(stack) :]) == stack for call in calls)

    await_condition(shows_stack, "a checkpoint")
    os.kill(pid, signal.SIGKILL)
    assert recorder.wait().status == 128 + signal.SIGKILL
    assert shows_stack()


def test_a_thread_that_is_killed_while_blocked_shows_its_whole_stack(box, app):
    kill_once_replay_shows(box, app, "scenario", "outer", "inner", "hang", "pause")


@pytest.fixture(scope="module")
def hiding(module_box):
    return module_box.compile("hiding_calls.cpp", "-O2", name="hiding")


def slowest_call(box, app, scenario, name):
    """With the CPU time and the wall time that the program has measured for it."""
    trace = box.record(OPTIONS, app, scenario, SLOW_MICROS)
    cpu, wall = (int(micros) / 1e6 for micros in trace.run.ok().stdout.split())
    calls = [call for call in trace.calls() if call.name == name]
    return trace, calls[-1] if calls else None, cpu, wall


def test_a_call_that_has_jumped_on_is_kept_under_its_callers(box, hiding):
    trace, call, cpu, wall = slowest_call(box, hiding, "jumps", "work")
    assert call.stack() == ["main", "dispatch", "forward", "work"]
    outermost, tolerance = call.parent.parent, THRESHOLD_MICROS / 2e6
    assert cpu - tolerance <= call.seconds <= outermost.seconds <= wall + tolerance
    if platform.machine() == "x86_64":
        assert rested_hooks(trace) >= 4


def test_a_call_that_has_jumped_on_shows_in_a_killed_thread(box, hiding):
    kill_once_replay_shows(box, hiding, "dispatch", "forward", "work")


@native_only
def test_a_call_that_only_faults_in_huge_pages_is_kept(box, hiding):
    _, call, cpu, _ = slowest_call(box, hiding, "faults", "touch")
    if cpu < 2 * THRESHOLD_MICROS / 1e6:
        pytest.skip("the kernel gave no huge pages")
    assert call.seconds > cpu / 2


def test_filters_apply_to_marked_calls(box, app):
    trace = run(box, app, "callee", f"{OPTIONS} -F scenario")
    assert paths(trace, "scenario")["scenario outer inner seldom_called"] == 1
    assert {call.stack()[0] for call in trace.calls()} == {"scenario"}


@pytest.mark.parametrize("option", ["--no-prune", "--no-samples", "-D 5", "--track=io", "-e"])
def test_no_hook_rests_where_an_option_needs_each_call(box, app, option):
    assert rested_hooks(box.transparent(f"{OPTIONS} {option}", app, "callee", SLOW_MICROS)) == 0


def test_a_function_that_a_trigger_names_keeps_its_hook(box, app):
    trace = box.transparent(f"{OPTIONS} -A inner@arg1/i8", app, "backtrace", SLOW_MICROS)
    assert rested_hooks(trace) >= 2
    assert "inner(1)" in trace.view("replay", "-F scenario").stdout


@pytest.fixture
def without_perf(box):
    source = SOURCE / "tests" / "cases" / "short-calls" / "without_perf.c"
    return box.compile(source, name="without_perf")


@native_only
def test_without_perf_hooks_rest_only_where_the_kernels_tick_is_fast_enough(box, app, without_perf):
    def record(threshold, slow_micros):
        command = [MIXTRACE, "record", "-d", threshold, "-P.", "-t", threshold, app, "callee"]
        return Trace(box, box.path / threshold, box.run(without_perf, *command, slow_micros).ok())

    short, long = record("1ms", 3_000), record("20ms", 60_000)
    assert rested_hooks(short) == 0
    assert rested_hooks(long) >= 3
    for trace in short, long:
        assert paths(trace, "scenario")["scenario outer inner seldom_called"] == 1
        info = trace.view("info").stdout
        assert re.search(r"samples +: .*kernel's tick.*perf_event_open", info, re.S)
    advice = box.run(without_perf, MIXTRACE, "doctor", "-P.", "-t", "1ms", app).ok().stdout
    assert "kernel's tick" in advice and "allow that call" in advice


def shares_without_perf(box, without_perf, *command, beside=()):
    """Self times by function. The command shares one CPU with `beside`."""
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    if beside:
        box.start(*pinned, *beside)
    record = [MIXTRACE, "record", "-P.", "-t", "1ms", *command]
    box.run(*pinned, without_perf, *record).ok()
    rows = json.loads(box.mixtrace("report", "--format=json").ok().stdout)
    return Counter({row["function"]: row["self_ns"] for row in rows})


@native_only
def test_without_perf_a_pre_emption_is_no_self_time(box, without_perf):
    case = SOURCE / "tests" / "cases" / "short-calls"
    app = box.compile(case / "main.c", f"-O2 -pthread {case / 'kernels.c'}")
    rival = ["sh", "-c", "while :; do :; done"]
    own = shares_without_perf(box, without_perf, app, beside=rival)
    cpu, worker = map(int, (box.path / "cpu_ns").read_text().split())
    assert own["radiate"] == pytest.approx(worker, abs=cpu / 10)
    assert own["push"] + own["deposit"] + own["smooth"] == pytest.approx(cpu - worker, abs=cpu / 10)
    assert own["linux:schedule (pre-empted)"] > cpu / 4


@native_only
def test_without_perf_the_call_after_a_slow_one_is_not_blamed(box, without_perf):
    source = """
        #define TRACED __attribute__((noipa))
        volatile long sink, one = 1;
        TRACED void work(void) { for (long i = 0; i < 3000000; i++) sink = sink * 3 + 1; }
        TRACED void tiny(void) { for (long i = 0; i < one; i++) sink++; }
        int main(void) { for (int i = 0; i < 100; i++) work(), tiny(); }
    """
    rival = ["sh", "-c", "while :; do :; done"]
    own = shares_without_perf(box, without_perf, box.compile(source, "-O2"), beside=rival)
    assert own["tiny"] < own["work"] / 5


@native_only
def test_short_threads_have_all_their_time(box):
    source = """
        #include <pthread.h>
        #include <stdio.h>
        #include <time.h>
        long nanos(void) {
          struct timespec time;
          clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
          return time.tv_sec * 1000000000 + time.tv_nsec;
        }
        void* task(void* unused) {
          while (nanos() < 950000) for (volatile int i = 0; i < 10000; i++) {}
          return unused;
        }
        int main(void) {
          pthread_t thread;
          for (int i = 0; i < 200; i++)
            pthread_create(&thread, 0, task, 0), pthread_join(thread, 0);
        }
    """
    trace = box.record("-P task -t 1s", box.compile(source, "-pthread"))
    rows = json.loads(trace.view("report", "--format=json").stdout)
    (total,) = (row["total_ns"] for row in rows if row["function"] == "task")
    assert 0.7 < total / (200 * 950_000) < 1.2


@native_only
def test_without_perf_short_sleeps_are_no_self_time(box, without_perf):
    app = box.compile(SOURCE / "tests" / "cases" / "short-sleeps" / "main.c", "-O0")
    own = shares_without_perf(box, without_perf, app, 500)
    cpu = int((box.path / "cpu_ns").read_text())
    assert own["poll_device"] + own["usleep"] < cpu + 80e6
    assert own["linux:schedule"] > 300e6
    (task,) = json.loads(box.mixtrace("report", "--task", "--format=json").ok().stdout)
    assert task["self_ns"] < task["total_ns"] - 300e6


@native_only
def test_info_and_doctor_name_perfs_timer(box, app):
    info = run(box, app, "callee").view("info").stdout
    assert re.search(r"samples +: .*perf's task clock", info)
    assert re.search(r"resting hooks +: [1-9]", info)
    assert "perf's task clock" in box.mixtrace("doctor", *OPTIONS.split(), app).ok().stdout


def test_a_program_that_uses_the_ticks_signal_sees_only_its_own(box):
    flags = "-O1 -pthread" + (" -DEMULATED" if EMULATED else "")
    box.transparent(OPTIONS, box.compile("own_sigurg.c", flags))


@native_only
def test_time_in_the_kernel_counts_for_the_code_that_caused_it(box):
    app = box.compile("kernel_time.c", "-O1")
    trace = box.record("-P. --no-libcall -t 1ms", app)
    measured = json.loads(trace.run.ok().stdout)
    rows = json.loads(trace.view("report", "--format=json").stdout)
    sampled = {row["function"]: row["sampled_ns"] for row in rows if row["function"] in measured}
    for name, nanos in measured.items():
        share = sampled[name] / sum(sampled.values())
        assert share == pytest.approx(nanos / sum(measured.values()), abs=0.1), (measured, sampled)
