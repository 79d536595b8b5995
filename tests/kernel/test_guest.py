"""Kernel functions, recorded for real by guest.sh. `make check-kernel` runs this."""

import re

import pytest

from kernel_rows import SLEEP, kernel_calls, kernel_calls_in_uftrace, paths, steady_paths
from support import Box, Trace
from tests.kernel.guest import run_guest

WRITE = "do_save/write/__x64_sys_write"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("guest"))


@pytest.fixture
def recording(results, tmp_path):
    """By its name in guest.sh. `record` must have said `warning`, and nothing else."""
    box = Box(tmp_path)

    def find(name, warning=""):
        said = (results / f"{name}.txt").read_text()
        assert re.fullmatch(f"WARN: {warning}.*\n" if warning else "", said)
        return Trace(box, results / name, None)

    yield find
    box.close()


def test_kernel_functions_stand_under_write_to_the_depth_asked_for(recording):
    shown = paths(recording("mixtrace"))
    assert [path for path in shown if path.startswith(f"{WRITE}/ksys_write/vfs_write")] == [
        f"{WRITE}/ksys_write/vfs_write"
    ]
    assert any(path.startswith("do_save/write/syscalls:sys_enter_write (fd: ") for path in shown)


def test_k_gives_the_entrances_of_threads_and_children(recording):
    trace = recording("entrances")
    assert sum(path.endswith(WRITE) for path in paths(trace)) == 3
    assert "ksys_write" not in trace.counts()


def test_filters_choose_kernel_functions(recording):
    trace = recording("filtered", "-N nonesuch@kernel matched no kernel function")
    assert "do_save/write/vfs_write/write_null" in paths(trace)
    assert not {"rw_verify_area", "__x64_sys_write", "__x64_sys_openat"} & set(trace.counts())


def test_a_time_filter_leaves_the_way_to_a_sleep(recording):
    shown = steady_paths(recording("slow"), "-F do_sleep")
    kernel = "__x64_sys_clock_nanosleep/common_nsleep/hrtimer_nanosleep/do_nanosleep"
    assert f"do_sleep/usleep/{kernel}/{SLEEP}" in shown


def test_lost_records_are_counted(recording):
    trace = recording("flood", r"tracefs lost [\d,]+ kernel events")
    lost = re.search(r"tracefs lost ([\d,]+)", trace.view("info").stdout)[1].replace(",", "")
    kept = trace.counts()["__x64_sys_getpgid"]
    assert 0 < kept < 20000 <= kept + int(lost)


def test_a_user_is_told_what_debian_forbids(recording):
    trace = recording("forbidden", "cannot trace the kernel: .*Permission denied; run as root")
    assert "set kernel.perf_event_paranoid to 2 or less" in trace.view("info").stdout
    assert "do_sleep/usleep" in paths(trace)
    assert f"do_sleep/usleep/{SLEEP}" in paths(recording("allowed"))


def test_a_buffer_beyond_the_memory_is_explained(recording):
    assert "do_save/write" in paths(recording("greedy", ".*choose a smaller --kernel-buffer"))


def test_a_killed_recorders_instance_stops(results):
    assert (results / "abandoned.txt").read_text() == "0\n"


def test_a_seventeenth_tracer_is_explained(recording):
    assert "do_save/write" in paths(recording("crowded", ".* for 16 tracers at most"))


def test_the_systems_settings_are_untouched_and_no_instance_is_left(results):
    assert (results / "after.txt").read_text() == (results / "before.txt").read_text() != ""


def test_uftraces_recording_has_the_calls_that_it_dumps(recording):
    trace = recording("uftrace")
    assert kernel_calls(trace, "do_save") == kernel_calls_in_uftrace(trace, "do_save") != []
