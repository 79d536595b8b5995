"""The hooks of hot, short Python calls doze under -t. Each slow call must still be kept."""

import json
import os
import platform
import signal
import textwrap

import pytest

from bench.environment import MIXTRACE
from pythons import ALL_VERSIONS, MAIN_VERSIONS, WITH_TOOLS, on
from support import await_condition, parse_replay
from test_resting import paths, rested_hooks

DOZES = platform.machine() == "x86_64"

# `outer`, `inner` and the built-ins are hot and short, until an argument makes one call slow.
HOT = """
import os, sys, threading, time
from itertools import repeat
SLOW = 0.005
def inner(action, argument): return action(argument)
def outer(action, argument): return inner(action, argument)
def numbers():
    count = 0
    while True: count = yield sum(repeat(1, count))
def heat():
    table, lock, resumed = {}, threading.Lock(), numbers()
    next(resumed)
    for _ in range(150_000):
        outer(sum, ()); outer(table.get, 1); outer(resumed.send, 0)
        outer(lock.acquire, True); lock.release()
    return resumed
resumed = heat()
"""


def trace_hot(python, source, options="-t 1ms"):
    return python.trace(HOT + textwrap.dedent(source), options)


SLOW_CALLS = """
    MANY = 3_000_000
    class Key:
        def __hash__(self):
            time.sleep(SLOW)
            raise KeyError
    def slow_computing(): outer(sum, repeat(1, MANY))
    def slow_resuming(): outer(resumed.send, MANY)
    def slow_sleeping(): outer(time.sleep, SLOW)
    def slow_waiting():
        lock = threading.Lock()
        lock.acquire()
        outer(lambda _: lock.acquire(True, SLOW), None)
    def slow_raising():
        try: outer({0: 0}.get, Key())
        except KeyError: pass
    def slow_thread(): outer(sum, repeat(1, MANY))
    def slow_child(): outer(sum, repeat(1, MANY))
    slow_computing(); slow_resuming(); slow_sleeping(); slow_waiting(); slow_raising()
    if os.fork() == 0:
        slow_child()
        os._exit(0)
    os.wait()
    thread = threading.Thread(target=slow_thread)
    thread.start(); thread.join()
"""
SLOW_PATHS = [
    "slow_computing outer inner builtins.sum",
    "slow_resuming outer inner generator.send numbers builtins.sum",
    "slow_sleeping outer inner time.sleep",
    "slow_waiting outer inner slow_waiting.<locals>.<lambda> lock.acquire",
    "slow_raising outer inner dict.get Key.__hash__ time.sleep",
    "slow_thread outer inner builtins.sum",
    "slow_child outer inner builtins.sum",
]


@on(*ALL_VERSIONS)
def test_each_slow_call_of_a_hot_function_is_kept_at_its_true_depth(python):
    trace = trace_hot(python, SLOW_CALLS)
    found = paths(trace, "slow_")
    assert {path: found[path] for path in SLOW_PATHS} == dict.fromkeys(SLOW_PATHS, 1)
    assert "WARN" not in trace.run.stderr
    if DOZES:
        assert rested_hooks(trace) >= 6
        slow = [call for call in trace.calls() if " ".join(call.stack()[1:]) in SLOW_PATHS]
        # One call in 128 is timed all the same.
        assert sum(call.parent.is_start_estimated for call in slow) >= 2


@pytest.mark.parametrize("option", ["--no-prune", "--no-samples", "-D 20"])
@on("system")
def test_no_hook_dozes_where_an_option_needs_each_call(python, option):
    trace = trace_hot(python, SLOW_CALLS, f"-t 1ms {option}")
    assert rested_hooks(trace) == 0
    assert set(SLOW_PATHS) <= set(paths(trace, "slow_"))
    assert not any(call.is_start_estimated for call in trace.calls())


@on("system")
def test_a_function_with_values_keeps_its_exact_hook(python):
    trace = trace_hot(python, "outer(time.sleep, SLOW)", "-t 1ms -A inner@arg2")
    assert "inner(0.005000)" in trace.view("replay").stdout
    assert not any(call.is_start_estimated for call in trace.calls() if call.name == "inner")


@on("3.8", "system", "3.14")
def test_an_estimated_start_is_close_to_the_truth(python):
    source = """
        def measured(action, argument):
            cpu, wall = time.thread_time(), time.perf_counter()
            outer(action, argument)
            wall, cpu = time.perf_counter() - wall, time.thread_time() - cpu
            print(SLOW if action is time.sleep else cpu, wall)
        for _ in range(3):
            measured(sum, repeat(1, 3_000_000))
            measured(time.sleep, SLOW)
    """
    trace = python.box.record("-t 1ms", python.program, python.write(HOT + textwrap.dedent(source)))
    calls = [call for call in trace.calls() if call.stack()[-2:] == ["measured", "outer"]]
    lines = trace.run.ok().stdout.splitlines()
    assert len(calls) == len(lines) == 6
    for call, line in zip(calls, lines, strict=True):
        least, most = map(float, line.split())
        assert least - 0.001 <= call.seconds <= most + 0.001


@on("system")
def test_a_thread_that_is_killed_in_a_hot_call_shows_its_whole_stack(python):
    source = """
        lock = threading.Lock()
        lock.acquire()
        def hang():
            print(os.getpid(), flush=True)
            outer(lock.acquire, True)
        hang()
    """
    box, script = python.box, python.write(HOT + textwrap.dedent(source))
    recorder = box.start(MIXTRACE, "record", "-t", "1ms", python.program, script)
    pid = int(await_condition(recorder.output, "the program to hang"))

    def shows_stack():
        stack = ["__main__.<module>", "hang", "outer", "inner", "lock.acquire"]
        return any(call.stack() == stack for call in parse_replay(box.mixtrace("replay").stdout))

    await_condition(shows_stack, "a checkpoint")
    os.kill(pid, signal.SIGKILL)
    assert recorder.wait().status == 128 + signal.SIGKILL
    assert shows_stack()


@on(*WITH_TOOLS)
def test_hot_calls_go_on_in_their_greenlet(python):
    source = """
        from greenlet import getcurrent, greenlet
        main = getcurrent()
        def pause(seconds):
            main.switch()
            if seconds: time.sleep(seconds)
        def slow_task():
            for _ in range(5000): outer(pause, 0)
            outer(pause, SLOW)
        task = greenlet(slow_task)
        while not task.dead: task.switch()
    """
    assert paths(trace_hot(python, source), "slow_")["slow_task outer inner pause time.sleep"] == 1


@on("system")
def test_hot_built_ins_take_and_refuse_the_same_arguments(python):
    """Their C functions are called directly, as warm code does."""
    source = """
        class Table(dict): pass
        def attempt(function, *given):
            try: return function(*given)
            except TypeError as error: return str(error)
        def fast(table): return dict.get(table, 1, 2)
        def named(items): return sorted(items), sorted(items, reverse=True)
        def wrong(table): return table.get(1, default=2)
        def bare(): return dict.get()
        for _ in range(20_000): fast({}), named([1, 2]), "a b".split(), attempt(wrong, {})
        print(fast({1: 3}), fast(Table()), attempt(fast, []), attempt(bare), attempt(wrong, {}))
        print(named([1, 2]), attempt(named, 1), "a b".split(), "a b c".split(maxsplit=1))
    """
    assert trace_hot(python, source).run.stdout.startswith("3 2 descriptor 'get'")


@on(*MAIN_VERSIONS)
def test_the_time_in_hooks_is_in_no_share(python):
    source = """
        import time
        def tiny(i): return i
        def plain(table):
            total = 0
            for i in range(1000):
                total += i if i > 3 else 3
                total ^= i & 7
        def calling(table):
            total = 0
            for i in range(500): total += table.get(i, 3)
            for i in range(500): total += tiny(i)
        spent = {plain: 0, calling: 0}
        for _ in range(5000):
            for function in spent:
                start = time.thread_time()
                function({1: 2})
                spent[function] += time.thread_time() - start
        print(spent[plain] / sum(spent.values()))
    """
    script = python.write(source)
    untraced = float(python.ask(script))
    trace = python.box.record("-t 1ms", python.program, script)
    rows = json.loads(trace.view("report", "--format=json").stdout)
    sampled = {row["function"]: row["sampled_ns"] for row in rows}
    share = sampled["plain"] / (sampled["plain"] + sampled["calling"])
    assert share == pytest.approx(untraced, abs=0.15)
    assert sampled["tiny"] > 0 and sampled["dict.get"] > 0
