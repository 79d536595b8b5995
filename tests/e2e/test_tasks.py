"""Every way of making a task, the program's first and last moments, and its surroundings."""

import os

import pytest

from support import EMULATED

OWN = "-P. --no-libcall"


@pytest.fixture
def tasks(box):
    return box.compile("tasks.c", "-O1 -pthread -fopenmp")


# How often work() is recorded, and in how many tasks.
SCENARIOS = {
    "raw_clone": (1, 1),
    "clone_a_copy": (1, 1),
    "clone_sharing_memory": (10000, 1),  # The child has its parent's thread-local storage.
    "fork_without_handlers": (1, 1),
    "become_a_daemon": (1, 1),
    "fork_in_threads": (8, 8),
    "exec_in_a_thread": (1, 1),
    "failed_exec": (1, 1),
    "exec_with_no_environment": (1, 1),
    "exec_by_descriptor": (1, 1),
    "spawn_with_its_own_preload": (1, 1),
    "main_thread_ends_first": (1, 1),
    "smallest_stack": (1, 1),
    "open_mp": (4, 4),
}
if EMULATED:  # qemu-user wipes no page on fork, and shares memory among threads alone.
    for name in "raw_clone", "clone_a_copy", "clone_sharing_memory", "fork_without_handlers":
        del SCENARIOS[name]


@pytest.mark.parametrize("options", [OWN, "-P. -e", "-P '.@*'"])
def test_tasks(box, tasks, options):
    for scenario, expected in SCENARIOS.items():
        calls = box.transparent(options, tasks, scenario).calls("-F work")
        assert (len(calls), len({call.tid for call in calls})) == expected, scenario


def test_tasks_under_a_time_filter(box, tasks):
    for scenario in SCENARIOS:
        box.transparent("-P. -t 1ms", tasks, scenario)


def test_calls_in_a_child_that_shares_memory_are_reported_missing(box, tasks):
    trace = box.record(OWN, tasks, "clone_sharing_memory")
    assert "shared its parent's memory" in trace.run.stderr
    assert "shared its parent's memory" in trace.view("report").stderr


@pytest.mark.parametrize("scenario", ["print_environment", "print_environment_of_a_child"])
@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": "libm.so.6"}, {"LD_PRELOAD": ""}])
def test_the_environment_is_the_users_own(box, tasks, scenario, env):
    assert box.transparent(OWN, tasks, scenario, env=env).counts()["print_environment"] == 1


def test_the_users_preloaded_library_is_loaded(box):
    library = box.compile("int getppid(void) { return 1; }", "-shared -fPIC", name="libfake.so")
    shell = box.record("-P.", "sh", "-c", "sh -c 'echo $PPID'", env={"LD_PRELOAD": str(library)})
    assert shell.run.stdout == "1\n"


def test_a_recording_inside_a_recording(box, call_tree):
    inner = f"{box.tracer} record -d inner.data {OWN} {call_tree}"
    box.record("--force", "sh", "-c", inner).run.ok()
    assert "leaf" in box.mixtrace("report", "-d", "inner.data").ok().stdout


@pytest.mark.parametrize("build, options", [("", OWN), ("-pg", ""), ("-finstrument-functions", "")])
def test_calls_before_and_after_main(box, build, options):
    trace = box.transparent(options, box.compile("lifetime.cpp", f"-O1 -pthread {build}"))
    stages = trace.run.stdout.split()
    assert len(set(stages)) == 8
    assert [call.name for call in trace.calls() if call.name in stages] == stages


PLUGIN = """
__attribute__((noinline)) static int helper(int n) { return n + 1; }
__attribute__((constructor)) static void start(void) { helper(0); }
int entry(int n) { return helper(n) * 2; }
"""


def test_plugins_under_any_flag(box):
    host = box.compile("plugin_host.c")
    plugin = box.compile(PLUGIN, "-shared -fPIC", name="libplugin.so")
    for binding in os.RTLD_LAZY, os.RTLD_NOW:
        for flag in os.RTLD_LOCAL, os.RTLD_GLOBAL, os.RTLD_DEEPBIND, os.RTLD_NODELETE:
            counts = box.transparent("-P .@libplugin", host, plugin, binding | flag).counts()
            starts = 1 if flag == os.RTLD_NODELETE else 2
            assert (counts["entry"], counts["start"], counts["helper"]) == (2, starts, 2 + starts)


def test_a_plugin_without_start_files(box):
    plugin = box.compile(PLUGIN, "-shared -fPIC -nostartfiles", name="libplugin.so")
    trace = box.transparent("-P .@libplugin", box.compile("plugin_host.c"), plugin, os.RTLD_NOW)
    assert trace.counts()["entry"] == 2


@pytest.mark.parametrize(
    "compiler, sanitizer",
    [
        ("gcc", "thread"),
        ("gcc", "undefined"),
        ("gcc", "leak"),
        ("clang", "thread"),
        ("clang", "memory"),
    ],
)
def test_sanitizer_builds(box, compiler, sanitizer):
    app = box.compile("tasks.c", f"-O1 -pthread -fsanitize={sanitizer}", compiler=compiler)
    # These runtimes cannot cope with the widest address randomisation.
    fixed = ["setarch", "-R"]
    for scenario in "main_thread_ends_first", "exec_with_no_environment", "fork_in_threads":
        if scenario == "main_thread_ends_first" and sanitizer == "thread":
            continue  # Its runtime's own thread would keep the process alive.
        trace = box.transparent("-P .@app", *fixed, app, scenario)
        assert trace.counts()["work"] == SCENARIOS[scenario][0]
