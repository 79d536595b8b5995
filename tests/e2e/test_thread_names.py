"""A thread's name, in rows of its time and in lists of tasks."""

import json
import re

import pytest

WITH_AND_WITHOUT_PERF = pytest.mark.parametrize(
    "env", [{}, {"MIXTRACE_SCHED": "0"}], ids=["perf", "none"]
)


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("renaming.c", "-O0 -pthread")


def task_names(trace):
    return [row["task"] for row in json.loads(trace.view("report", "--task --format=json").stdout)]


def named_calls(trace):
    text = trace.view("replay", "-f task -F before -F after").stdout
    return re.findall(r"(\S+) \| +(before|after)\(", text)


@WITH_AND_WITHOUT_PERF
def test_a_thread_that_is_named_at_its_creation(box, app, env):
    trace = box.transparent("-P.", app, "at_creation", env=env)
    workers = [f"worker-{n}" for n in range(20)]
    assert sorted(task_names(trace)) == sorted(["app", *workers])
    assert named_calls(trace) == [(name, "after") for name in workers]


@WITH_AND_WITHOUT_PERF
@pytest.mark.parametrize("options", ["-P.", "-P. -P ^pthread_[gs]et@libc -P prctl@libc"])
def test_rows_have_the_name_of_their_time(box, app, env, options):
    trace = box.transparent(options, app, "by_themselves", env=env)
    assert named_calls(trace) == [
        ("app", "before"),
        ("own", "after"),
        ("app", "before"),
        ("boss", "after"),
        ("boss", "before"),
        ("child", "after"),
    ]
    assert sorted(task_names(trace)) == ["boss", "boss", "child", "own"]
    assert "pthread_getcpuclockid" not in trace.counts()


def test_a_thread_is_named_under_a_time_filter(box, app):
    trace = box.transparent("-P. -t 1ms -T after@trace", app, "at_creation")
    assert sorted(task_names(trace)) == sorted(["app", *(f"worker-{n}" for n in range(20))])


def test_endless_renaming_does_not_fill_the_tables(box, app):
    trace = box.transparent("-P. --no-libcall", app, "for_each_task")
    assert task_names(trace) == ["done"]
    assert (trace.directory / "tables.dat").stat().st_size < 1_000_000


def test_perf_tells_of_a_renaming_that_bypasses_the_c_library(box, app):
    trace = box.transparent("-P.", app, "by_system_call")
    if "no scheduler events" in trace.view("info").stdout:
        pytest.skip("perf is forbidden here")
    assert named_calls(trace) == [("raw", "after")]
