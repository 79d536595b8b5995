"""An MPI job as one trace, under real Open MPI and MPICH. Slurm is played by its variables."""

import csv
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from bench.conda import Unavailable, conda_environment
from bench.environment import MIXTRACE, WORKLOADS
from support import PROGRAMS, QUICK_PIC, Trace, await_condition

RECORD = [MIXTRACE, "record", "-P."]
HOST = os.uname().nodename

# No MPI in it: it calls work() as often as its argument, or else its Slurm rank plus one, says.
PLAIN = """
#include <stdlib.h>
void work(void) {}
int main(int argc, char** argv) {
  int count = argc > 1 ? atoi(argv[1]) : atoi(getenv("SLURM_PROCID")) + 1;
  while (count-- > 0) work();
}
"""


@dataclass
class Mpi:
    launcher: str
    app: Path

    def run(self, count):
        return [self.launcher, "-n", str(count)]


@pytest.fixture(scope="module", params=["openmpi", "mpich"])
def mpi(request, tmp_path_factory):
    app = tmp_path_factory.mktemp(request.param) / "app"
    subprocess.run([f"mpicc.{request.param}", PROGRAMS / "ranks.c", "-o", app], check=True)
    return Mpi(f"mpirun.{request.param}", app)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    app = tmp_path_factory.mktemp("plain") / "plain"
    subprocess.run(["gcc", "-xc", "-", "-o", app], input=PLAIN, text=True, check=True)
    return app


def job(box, directory="uftrace.data"):
    return Trace(box, box.path / directory, None)


def rows(trace, options):
    return json.loads(trace.view("report", options + " --format=json").stdout)


def work_by_rank(trace):
    lines = trace.view("replay", "-f rank -F work").stdout.splitlines()
    ranks = [int(line.split("|")[0]) for line in lines if " work()" in line]
    return {rank: ranks.count(rank) for rank in ranks}


def summaries(text):
    return re.findall(r"^mixtrace: (.*): \d+ functions? hooked", text, re.MULTILINE)


def slurm(rank, count, step=0):
    return {
        "SLURM_JOB_ID": "42",
        "SLURM_STEP_ID": str(step),
        "SLURM_PROCID": str(rank),
        "SLURM_STEP_NUM_TASKS": str(count),
    }


def srun(box, count, *command, step=0, ranks=None):
    """Starts the tasks at once, and returns all that they said."""
    tasks = [box.start(*command, env=slurm(rank, count, step)) for rank in ranks or range(count)]
    return "".join(task.wait().ok().stderr for task in tasks)


def command_of(side, launcher, *program):
    return [*launcher, *RECORD, *program] if side == "inside" else [*RECORD, *launcher, *program]


@pytest.mark.parametrize("side", ["inside", "outside"])
def test_either_way_of_launching_gives_one_job(box, mpi, side):
    box.run(*command_of(side, mpi.run(2), mpi.app)).ok()
    run = box.run(*command_of(side, mpi.run(3), mpi.app)).ok()

    assert run.stdout == "3\n"
    assert summaries(run.stderr) == ["3 ranks"]
    assert len(run.stderr.splitlines()) == 2
    assert work_by_rank(job(box)) == {0: 1, 1: 2, 2: 3}
    assert work_by_rank(job(box, "uftrace.data.old")) == {0: 1, 1: 2}
    assert {row["task"] for row in rows(job(box), "--task")} == {"app"}
    info = job(box).view("info")
    assert info.stderr == ""
    for rank in range(3):
        assert re.search(rf"# rank {rank} +: on {HOST}, exited with code: 0\n", info.stdout)
    graph = job(box).view("graph").stdout
    assert graph.count("FUNCTION CALL GRAPH") == 1
    assert "(3) main" in graph
    assert "(6) work" in graph


def test_only_some_ranks_are_traced(box, mpi):
    run = box.run(*mpi.run(1), mpi.app, ":", "-n", "2", *RECORD, mpi.app).ok()
    assert summaries(run.stderr) == ["ranks 1-2 of 3"]
    assert work_by_rank(job(box)) == {1: 2, 2: 3}
    assert re.search(r"ranks not recorded +: 0\n", job(box).view("info").stdout)


def test_a_rank_may_keep_its_pid(box, mpi):
    box.run(*mpi.run(2), *RECORD, "--keep-pid", mpi.app).ok()
    await_recorders(box, 2)
    assert work_by_rank(job(box)) == {0: 1, 1: 2}


def test_open_mpi_5_records_and_analyses_from_its_own_prefix(box):
    try:
        prefix = conda_environment("openmpi5", "openmpi=5")
    except Unavailable as reason:
        pytest.skip(str(reason))
    app = box.compile("ranks.c", f"-I{prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -lmpi")
    del box.env["OMPI_MCA_plm"]
    box.env |= {"OMPI_MCA_btl": "self,sm", "PRTE_MCA_if_include": "lo"}
    launcher = [prefix / "bin" / "mpirun", "--oversubscribe", "-n", "2"]
    for side in "inside", "outside":
        assert summaries(box.run(*command_of(side, launcher, app)).ok().stderr) == ["2 ranks"]
        assert work_by_rank(job(box)) == {0: 1, 1: 2}
    assert box.run(*launcher, MIXTRACE, "report").ok() == box.mixtrace("report")


def test_a_script_may_launch_twice_and_wrap_its_ranks(box, mpi):
    wrapper = box.path / "wrapper"
    wrapper.write_text('#!/bin/sh\necho "$#:$LD_PRELOAD:$MIXTRACE_SOCKET" >>seen\nexec "$@"\n')
    wrapper.chmod(0o755)
    script = f"{mpi.launcher} -n 2 ./wrapper {mpi.app} && {mpi.launcher} -n 1 {mpi.app}"
    run = box.run(*RECORD, "--no-libcall", "sh", "-c", script, env={"LD_PRELOAD": "libm.so.6"}).ok()

    assert summaries(run.stderr) == ["2 ranks", "1 rank"]
    assert work_by_rank(job(box)) == {0: 1, 1: 2}
    assert work_by_rank(job(box, "uftrace.data/launch-2")) == {0: 1}
    assert (box.path / "seen").read_text() == "1:libm.so.6:\n" * 2
    tasks = re.search("task list.*", job(box).view("info").stdout)[0]
    assert not re.search("mpi|orte|hydra", tasks)


def test_record_outside_reaches_ranks_on_other_hosts(box, plain):
    """The stand-in for ssh drops the environment as ssh does, and stays on this host."""
    shell = box.path / "remote"
    shell.write_text(
        '#!/bin/sh\ntouch used\nshift\nexec env -i PATH="$PATH" TMPDIR="$TMPDIR" sh -c "$*"\n'
    )
    shell.chmod(0o755)
    launcher = ["mpirun.openmpi", "--mca", "plm_rsh_agent", shell, "--host", "127.0.0.2:2"]
    programs = ["-n", "1", plain, "1", ":", "-n", "1", plain, "2"]
    box.run(*RECORD, *launcher, *programs, env={"OMPI_MCA_plm": "rsh"}).ok()
    assert (box.path / "used").exists()
    assert work_by_rank(job(box)) == {0: 1, 1: 2}


def final_stacks(trace):
    """The stacks of first threads, outermost call first, by their ranks."""
    text = trace.view("info").stdout
    groups = re.findall(r"^ranks? ([\d,-]+):\n((?:  \[\d+\] .*\n)+)", text, re.MULTILINE)
    return {ranks: re.findall(r"\] (.*)", calls)[::-1][:2] for ranks, calls in groups}


def await_recorders(box, count):
    notes = box.path / "uftrace.data" / "finished"
    await_condition(lambda: all((notes / str(n)).exists() for n in range(count)), "the recorders")


@pytest.mark.parametrize(
    ("side", "how", "fate"),
    [
        ("inside", "abort", "called MPI_Abort"),
        ("outside", "crash", "terminated by signal: 11"),
        ("inside", "hang", "terminated by signal"),
    ],
)
def test_a_failed_job_leaves_every_rank_and_its_open_calls(box, mpi, side, how, fate):
    launch = box.start(*command_of(side, mpi.run(3), mpi.app, how))
    if how == "hang":
        await_condition(lambda: "stuck" in launch.output(), "the deadlock")
        os.kill(launch.pid, signal.SIGTERM)
    launch.wait()
    await_recorders(box, 3)

    assert work_by_rank(job(box)) == {0: 1, 1: 2, 2: 3}
    assert final_stacks(job(box)) == {"1": ["main", "fail"], "0,2": ["main", "wait_for_ever"]}
    assert re.search(rf"# rank 1 +: on {HOST}, {fate}", job(box).view("info").stdout)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_for_a_rank_ends_its_program_and_loses_nothing(box, kill):
    source = (
        '#include <unistd.h>\nvoid idle(void) { write(1, "x", 1); pause(); } int main() { idle(); }'
    )
    task = box.start(*RECORD, box.compile(source), env=slurm(0, 2))
    await_condition(task.output, "the program")
    kill(task.pid, signal.SIGKILL)
    await_recorders(box, 1)
    assert final_stacks(job(box)) == {"0": ["main", "idle"]}
    assert "terminated by signal: 9" in job(box).view("info").stdout


def test_ranks_that_start_at_once_move_an_earlier_run_aside_once(box, plain):
    box.run(*RECORD, plain, "1").ok()
    for step in range(2):
        srun(box, 12, *RECORD, plain, step=step)
    said = srun(box, 12, *RECORD, "-P", "missing", plain, "2", step=2)

    assert said.count("missing") == len(summaries(said)) == 1
    assert work_by_rank(job(box)) == dict.fromkeys(range(12), 2)
    assert work_by_rank(job(box, "uftrace.data.old")) == {rank: rank + 1 for rank in range(12)}
    assert sorted(os.listdir(box.path)) == ["uftrace.data", "uftrace.data.old"]


def test_a_late_rank_follows_its_job_aside(box, plain):
    for step, rank in (0, 0), (1, 0), (0, 1):
        srun(box, 2, *RECORD, "-q", plain, str(5 + step), step=step, ranks=[rank])
    assert work_by_rank(job(box)) == {0: 6}
    assert work_by_rank(job(box, "uftrace.data.old")) == {0: 5, 1: 5}


def test_a_file_of_the_user_in_an_old_job_is_never_deleted(box, plain):
    for step in range(2):
        srun(box, 2, *RECORD, plain, step=step)
    kept = box.path / "uftrace.data.old" / "rank-1" / "results.txt"
    kept.write_text("mine")
    run = box.run(*RECORD, plain, env=slurm(0, 2, step=2))
    assert run.status == 255
    assert "rank-1/results.txt" in run.stderr
    assert work_by_rank(job(box, "uftrace.data.old")) == {0: 1, 1: 2}


def test_a_batch_script_is_no_rank_but_the_tasks_of_its_srun_are(box, plain):
    batch = {"SLURM_JOB_ID": "42", "SLURM_PROCID": "0", "SLURM_NTASKS": "2"}
    box.run(*RECORD, plain, env=batch).ok()
    assert not (box.path / "uftrace.data" / "job").exists()

    launcher = box.path / "srun"
    launcher.write_text(
        "#!/bin/sh\nfor rank in 0 1; do\n"
        'SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=$rank "$@" &\ndone\nwait\n'
    )
    launcher.chmod(0o755)
    run = box.run(*RECORD, launcher, plain, env=batch).ok()
    assert summaries(run.stderr) == ["2 ranks"]
    assert work_by_rank(job(box)) == {0: 1, 1: 2}


def test_directories_named_by_rank_and_host_are_read_together_or_merged(box, plain):
    said = srun(box, 3, *RECORD, "-d", "%h/part.%r", plain)
    assert summaries(said) == ["3 ranks"]
    assert work_by_rank(job(box, "%h/part.%r")) == {0: 1, 1: 2, 2: 3}
    parts = [f"{HOST}/part.{rank}" for rank in range(3)]
    assert work_by_rank(job(box, parts[1])) == {1: 2}

    assert "lacks rank 2" in box.mixtrace("merge", *parts[:2], "-d", "all").ok().stderr
    box.mixtrace("merge", "-d", "all", "all", *parts).ok()
    shutil.rmtree(box.path / HOST)
    assert work_by_rank(job(box, "all")) == {0: 1, 1: 2, 2: 3}


def test_merge_refuses_what_would_mix_or_lose_data(box, plain):
    srun(box, 2, *RECORD, "-d", "a", plain)
    srun(box, 2, *RECORD, "-d", "b", plain, "7", step=1)
    for words, cause in [
        ("a b", "another run"),
        ("--force a b", "another recording of rank 0"),
        ("a missing", "No such file"),
        ("-d a a/rank-0", "would change a/rank-0"),
        ("", "no directory is given"),
    ]:
        run = box.mixtrace("merge", *words.split())
        assert run.status != 0
        assert cause in run.stderr
    assert sorted(os.listdir(box.path)) == ["a", "b"]


def test_rank_chooses_ranks_for_every_command(box, plain):
    srun(box, 5, *RECORD, plain)
    trace = job(box)
    assert trace.counts()["work"] == 15
    assert trace.counts("--rank 0,3-4")["work"] == 10
    assert "(3) work" in trace.view("graph", "--rank 2").stdout
    assert len(trace.view("info", "--task --rank 1 --rank 2").stdout.splitlines()) == 3
    assert [row["rank"] for row in rows(trace, "--task -s tid -f rank --rank 4")] == [4]
    assert "rank 9" in trace.view("report", "--rank 4,9").stderr
    for value in "9", "3-1", "one", "1-", "-1", "":
        assert box.mixtrace("report", "--rank", value).status == 1


def test_a_damaged_rank_costs_only_itself(box, plain):
    srun(box, 3, *RECORD, plain)
    (box.path / "uftrace.data" / "rank-1" / "info").write_text("")
    assert work_by_rank(job(box)) == {0: 1, 2: 3}
    assert "rank 1: left out" in job(box).view("report").stderr


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synthetic") / "job"
    subprocess.run([WORKLOADS / "synthetic-job", directory, "50"], check=True)
    return directory


def test_report_ranks_agrees_with_the_reports_of_single_ranks(box, synthetic):
    trace, chosen = job(box, synthetic), [3, 4, 17]
    alone = {
        rank: {row["function"]: row["total_ns"] for row in rows(trace, f"--rank {rank}")}
        for rank in chosen
    }
    table = rows(trace, "--ranks --rank 3-4,17")
    assert {row["function"] for row in table} == set(alone[3])
    for row in table:
        times = [alone[rank][row["function"]] for rank in chosen]
        assert (row["min_ns"], row["max_ns"]) == (min(times), max(times))
        assert row["mean_ns"] == sum(times) // 3
        assert row["max_rank"] == chosen[times.index(max(times))]
    text = trace.view("report", "--ranks --rank 3-4,17 --format=csv").stdout
    as_text = [{key: str(value) for key, value in row.items()} for row in table]
    assert list(csv.DictReader(text.splitlines())) == as_text


def test_many_ranks_need_few_descriptors(box, synthetic):
    def limit():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (12, 12))

    run = box.mixtrace("report", "-d", synthetic, preexec_fn=limit).ok()
    assert re.search(r" 10000  step\n", run.stdout)


@pytest.mark.parametrize("words", ["report -f all", "report --ranks", "report --task", "graph"])
def test_analysis_under_a_launcher_prints_the_same_bytes(box, mpi, synthetic, words):
    command = [MIXTRACE, *words.split(), "-d", synthetic]
    assert box.run(*mpi.run(3), *command).ok() == box.run(*command).ok()


def test_analysis_under_a_launcher_fails_once_and_needs_no_library(box, mpi, synthetic):
    run = box.run(*mpi.run(2), MIXTRACE, "report", "-d", "missing")
    assert run.status != 0
    assert run.stderr.count("missing: No such file") == 1

    command = [MIXTRACE, "report", "-d", synthetic]
    run = box.run(*mpi.run(2), *command, env={"MIXTRACE_MPI_LIBRARY": "none.so"}).ok()
    assert run.stdout == box.run(*command).stdout
    assert "one process does all the work" in run.stderr


@pytest.mark.parametrize(("side", "count"), [("inside", 2), ("outside", 4)])
def test_pic_keeps_its_checksum(box, side, count):
    launcher = ["mpirun.openmpi", "-n", str(count)]
    run = box.run(*command_of(side, launcher, WORKLOADS / "pic-O2", *QUICK_PIC)).ok()
    assert "e5fcf565354b884b" in run.stdout
    assert job(box).counts()["pic::solver::HybridSolver::advance_level"] == 8 * count


def test_one_rank_tells_of_a_tight_limit_before_the_start(box, plain):
    tight = ["prlimit", "--as=1000000000", *RECORD, plain]
    for step in range(2):  # The second moves the first aside, with its note of having told.
        assert srun(box, 3, *tight, step=step).count("raise `ulimit -v`") == 1
    assert (
        work_by_rank(job(box)) == work_by_rank(job(box, "uftrace.data.old")) == {0: 1, 1: 2, 2: 3}
    )


def test_a_ranks_trace_ends_after_finish_while_its_recorder_stays(box):
    app = box.compile("""
        #include <unistd.h>
        void last(void) {}
        int main(void) { last(); while (access("go", F_OK) != 0) usleep(1000); return 3; }""")
    rank = box.start(*RECORD, "-T", "last@finish", app, env=slurm(0, 2))

    def seen():
        return box.mixtrace("report", "--format=json").stdout

    def has_settled():
        before = seen()
        time.sleep(0.6)  # Two checkpoints.
        return '"last"' in before and before == seen()

    await_condition(has_settled, "the end of the trace")
    (box.path / "go").touch()
    assert rank.wait().status == 3
