"""Fibers nest under the call that switched to them, and a child of vfork has calls of its own."""

import pytest

OWN = "-P. --no-libcall"
BUILDS = {"O0": "-O0", "tail-calls": "-O2 -fno-inline -fno-ipa-icf"}


@pytest.fixture(scope="module", params=BUILDS)
def app(module_box, request):
    flags = f"{BUILDS[request.param]} -pthread -U_FORTIFY_SOURCE"
    return module_box.compile("other_stacks.c", flags, name=request.param)


def stacks(trace, name):
    """Of each call of that name, without library calls."""
    return [" ".join(call.stack()) for call in trace.calls("--no-libcall") if call.name == name]


@pytest.mark.parametrize("options", [OWN, "-P.", "-P. -D 100"])
@pytest.mark.parametrize(
    ("scenario", "in_fiber", "at_home"),
    [
        ("yielding", ["main yielding drive resume generator"] * 2, ["main yielding drive"] * 2),
        ("above_a_thread", ["worker drive resume generator"] * 2, ["worker drive"] * 2),
        ("nested", ["main nested resume host resume", "main nested resume host"], ["main nested"]),
        ("jumping_out", [], ["main jumping_out"]),
    ],
)
def test_a_stack_above_its_callers(box, app, options, scenario, in_fiber, at_home):
    trace = box.transparent(options, app, scenario)
    assert stacks(trace, "at_home") == [f"{callers} at_home" for callers in at_home]
    assert stacks(trace, "in_fiber") == [f"{callers} in_fiber" for callers in in_fiber]


def test_fibers_in_a_circle_do_not_nest_without_end(box, app):
    trace = box.transparent("-P.", app, "in_a_circle")
    assert trace.counts()["in_fiber"] == 2000
    assert max(len(call.stack()) for call in trace.calls()) < 40
    assert stacks(trace, "at_home") == ["main in_a_circle at_home"]


def test_a_fiber_keeps_its_callers_under_a_time_filter(box, app):
    trace = box.transparent("-P. -t 10ms", app, "sleeping")
    assert stacks(trace, "nap") == ["main sleeping resume sleeper nap"]


@pytest.mark.parametrize("options", [OWN, "-P. -a", "-P. -t 1ms -T ^(in_child|at_home)@trace"])
def test_each_child_of_vfork_is_a_task_however_it_ends(box, app, options):
    calls = box.transparent(options, app, "vforks").calls("--no-args")
    children = [call.tid for call in calls if call.name == "in_child"]
    assert len(set(children) - {calls[0].tid}) == len(children) == 13
    at_home = [call.stack() for call in calls if call.name == "at_home"]
    assert at_home == [["main", "vforks", "spawn", "at_home"]] * 13


def test_a_child_of_vfork_is_filtered_as_its_parent(box, app):
    assert box.transparent(f"{OWN} -F spawn", app, "vforks").counts()["in_child"] == 13
    assert "in_child" not in box.transparent(f"{OWN} -N spawn", app, "vforks").counts()


def test_a_child_of_clone_that_its_parent_waits_for(box, app):
    calls = {call.name: call for call in box.transparent("-P.", app, "clone_that_waits").calls()}
    assert calls["in_child"].parent is calls["cloned"]
    assert calls["cloned"].tid != calls["at_home"].tid
    assert calls["at_home"].stack() == ["main", "clone_that_waits", "at_home"]
