"""A signal reaches the program once, whether it was sent to `record` or to the process group."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from bench.environment import MIXTRACE
from support import await_condition

# Prints a line for each signal, and ends at SIGUSR2.
ECHO = """
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGCONT);
  sigprocmask(SIG_BLOCK, &all, NULL);
  setlinebuf(stdout);
  printf("%d\\n", getpid());
  for (int number; sigwait(&all, &number) == 0 && number != SIGUSR2;) printf("%d\\n", number);
}
"""
RANK = {"SLURM_PROCID": "0", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2"}
RANK |= {"SLURM_JOB_ID": "5", "SLURM_STEP_ID": "0"}


def in_group(leader):
    pids = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            pids += [pid] * (os.getpgid(int(pid)) == leader)
    return pids


def has_pending(pid):
    return not re.search(r"ShdPnd:\s+0+\n", Path(f"/proc/{pid}/status").read_text())


@pytest.mark.parametrize(
    ("options", "env"), [("", {}), ("--nop", {}), ("--keep-pid", {}), ("-q", RANK)]
)
def test_each_signal_arrives_once(box, options, env):
    record = box.start(MIXTRACE, "record", "-P.", *options.split(), box.compile(ECHO), env=env)
    await_condition(record.output, "the program")
    numbers = [signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN + 1]
    sendings = [(send, number) for number in numbers for send in (os.killpg, os.kill)]
    sendings.sort(key=lambda sending: sending[0] is os.kill)
    for count, (send, number) in enumerate(sendings, start=2):
        send(record.pid, number)
        await_condition(lambda count=count: len(record.output().split()) >= count, "the signal")
        # Or the kernel would merge the next one of that number with it.
        await_condition(lambda: not any(map(has_pending, in_group(record.pid))), "all to have it")
    os.kill(record.pid, signal.SIGUSR2)
    assert record.wait().ok().stdout.split()[1:] == [str(int(number)) for _, number in sendings]


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_signals_in_quick_succession_and_of_any_kind(box, send):
    record = box.start(MIXTRACE, "record", "-P.", box.compile(ECHO))
    await_condition(record.output, "the program")
    numbers = [signal.SIGUSR1] * 3 + [signal.SIGABRT, signal.SIGVTALRM, signal.SIGPROF]
    numbers += [signal.SIGIO, signal.SIGTTIN, signal.SIGRTMIN, signal.SIGRTMIN]
    for count, number in enumerate(numbers, start=2):
        send(record.pid, number)
        await_condition(lambda count=count: len(record.output().split()) >= count, "the signal")
        await_condition(lambda: not any(map(has_pending, in_group(record.pid))), "all to have it")
    os.kill(record.pid, signal.SIGUSR2)
    assert record.wait().ok().stdout.split()[1:] == [str(int(number)) for number in numbers]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def test_record_stops_and_goes_on_with_its_program(box):
    leader, follower = os.openpty()
    words = ["setsid", "--wait", "--ctty", MIXTRACE, "record", "-P.", box.compile(ECHO)]
    record = box.start("sh", "-c", f'exec "$@" < {os.ttyname(follower)}', "-", *words)
    program = int(await_condition(record.output, "the program"))
    recorder = int(Path(f"/proc/{program}/stat").read_text().rpartition(") ")[2].split()[1])
    try:
        os.kill(program, signal.SIGSTOP)
        await_condition(lambda: state_of(recorder) == "T", "record to stop")
    finally:
        os.kill(program, signal.SIGCONT)
        os.kill(program, signal.SIGUSR2)
    assert record.wait().status == 0
    for descriptor in leader, follower:
        os.close(descriptor)
