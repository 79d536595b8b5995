"""Runs that share a directory all run, keep their traces, and say where those are."""

import re

import pytest

from bench.environment import MIXTRACE
from kernel_rows import without_scheduler_rows
from support import Trace, await_condition

# Calls work() as often as its argument says, and ends once the file `go` exists.
WAITING = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void work(void) {}
int main(int argc, char** argv) {
  for (int count = atoi(argv[1]); count > 0; count--) work();
  puts("started");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(10000);
}
"""
RECORD = [MIXTRACE, "record", "-P."]
LAUNCHER = ["mpirun.mpich", "-n", "2"]


@pytest.fixture
def app(box):
    return box.compile(WAITING)


def work_in_named_trace(box, result):
    (directory,) = set(re.findall(r"calls kept, .* in (\S+)", result.ok().stderr))
    return Trace(box, box.path / directory, None).counts()["work"]


@pytest.mark.parametrize(
    ("words", "ranks"), [(RECORD, 1), ([*LAUNCHER, *RECORD], 2), ([*RECORD, *LAUNCHER], 2)]
)
def test_runs_that_start_at_once_each_keep_a_trace(box, app, words, ranks):
    runs = {count: box.start(*words, app, count) for count in range(1, 5)}
    await_condition(
        lambda: all(run.output().count("started") == ranks for run in runs.values()), "all runs"
    )
    (box.path / "go").touch()
    for count, run in runs.items():
        assert work_in_named_trace(box, run.wait()) == count * ranks


def test_the_tasks_of_an_array_keep_theirs_even_one_after_the_other(box, app):
    (box.path / "go").touch()

    def task(array, number):
        env = {"SLURM_ARRAY_JOB_ID": str(array), "SLURM_ARRAY_TASK_ID": str(number)}
        return box.run(*RECORD, app, number, env=env)

    results = {number: task(70, number) for number in (1, 2, 3)}
    assert {number: work_in_named_trace(box, run) for number, run in results.items()} == {
        number: number for number in results
    }
    assert "WARN" not in task(71, 4).stderr
    assert Trace(box, box.path / "uftrace.data.old", None).counts()["work"] == 1


def test_the_trace_of_a_killed_recorder_is_moved_aside_as_any_other(box, app):
    killed = box.start(*RECORD, app, 1)
    await_condition(killed.output, "the program")
    killed.close()
    (box.path / "go").touch()
    assert "WARN" not in box.run(*RECORD, app, 2).ok().stderr
    assert (box.path / "uftrace.data.old" / "info").exists()


def test_live_shows_its_own_recording(box, app):
    other = box.start(*RECORD, app, 1)
    await_condition(other.output, "the program")
    source = "void mine(void) {} int main(void) { mine(); }"
    live = box.mixtrace("--record", "-P.", box.compile(source, name="own")).ok()
    assert "mine();" in without_scheduler_rows(live.stdout)


def test_a_rank_that_has_yet_to_lock_its_trace_is_not_moved_aside(box, app):
    status = box.path / "uftrace.data/rank-0/status.dat"
    slow = ["strace", "-fo", "/dev/null", "-P", status, "--inject=flock:delay_enter=500ms:when=1"]
    rank = {"SLURM_JOB_ID": "1", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0"}
    first = box.start(*slow, *RECORD, app, 1, env=rank | {"SLURM_STEP_NUM_TASKS": "2"})
    await_condition(status.exists, "the first run")
    second = box.start(*RECORD, app, 2)
    await_condition(second.output, "the second run")
    (box.path / "go").touch()
    assert "uftrace.data.1" in second.wait().ok().stderr
    assert work_in_named_trace(box, first.wait()) == 1
