"""Changing the filters of a running program, and the other ways of running one."""

import os
import re
import signal
import socket
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from bench.environment import MIXTRACE
from support import Trace, await_condition

# Does one round for each byte that it reads, and echoes the byte.
ROUNDS = """
#include <unistd.h>
int tiny(int x) { return x + 1; }
int inner(int x) { return tiny(x); }
int other(int x) { return x; }
void step(void) { inner(1); other(2); }
int main(void) {
  for (char byte; read(0, &byte, 1) == 1; write(1, &byte, 1)) step();
  return 3;
}
"""
STEP = "step{inner{tiny} other}"


@pytest.fixture(scope="module")
def rounds(module_box):
    return module_box.compile(ROUNDS, "-O0")


class Running:
    """The program under `record -g --keep-pid`."""

    def __init__(self, box, program, options=""):
        self.box = box
        command = f"record -g --keep-pid -P. -U main --no-libcall {options}".split()
        self.input, self.feed = socket.socketpair()
        self.process = box.start("sh", "-c", 'exec "$@" <&1', "-", MIXTRACE, *command, program,
                                 stdout=self.input)  # fmt: skip
        self.socket = Path(f"/tmp/uftrace/{self.process.pid}.socket")
        await_condition(self.socket.exists, "the agent")

    def client(self, options):
        return self.box.mixtrace("-p", self.process.pid, *options.split())

    def round(self, options=""):
        result = self.client(options).ok()
        assert result.stdout + result.stderr == ""
        self.feed.send(b"x")
        assert self.feed.recv(1) == b"x"

    def end(self):
        self.feed.close()
        self.input.close()
        assert self.process.wait().status == 3
        await_condition(lambda: "hooked" in self.process.output(2), "the recorder's summary")
        assert not self.socket.exists()
        return Trace(self.box, self.box.path / "uftrace.data", None)


def test_a_change_is_in_force_when_the_client_returns(box, rounds):
    running = Running(box, rounds)
    changes = [
        ("", STEP),
        ("-D 2", "step{inner other}"),
        ("-D 9 -F inner", "inner{tiny}"),
        ("-F other -H other -Z 9999", "inner{tiny} other"),
        ("-N tiny -F other@clear", "inner"),
        ("-F inner@clear -N tiny@clear", STEP),
        ("--trace=off", ""),
        ("--trace=on -C tiny", "step{inner{tiny}}"),
        ("-C tiny@clear -T step@depth=1,time=1h", ""),
        ("-T step@clear=time", "step"),
        ("-T step@clear -N ^ot", "step{inner{tiny}}"),
        ("--match glob -N t*y", "step{inner}"),
        ("-T *@clear -t 1h", ""),
        ("-t 0", STEP),
    ]
    for options, _ in changes:
        running.round(options)
    assert running.end().tree() == " ".join(tree for _, tree in changes if tree)


def test_the_agent_reaches_functions_too_short_for_the_first_time_filter(box, rounds):
    running = Running(box, rounds, "-t 1h")
    for options in ("", "-T tiny@trace", "-t 0"):
        running.round(options)
    assert running.end().tree() == f"step{{inner{{tiny}}}} {STEP}"


def exchange(connection, kind, body=b""):
    connection.sendall(struct.pack("=HHI", 0xFACE, kind, len(body)) + body)
    magic, kind, length = struct.unpack("=HHI", connection.recv(8, socket.MSG_WAITALL))
    assert magic == 0xFACE
    return kind, connection.recv(length, socket.MSG_WAITALL) if length else b""


def test_the_agent_speaks_the_protocol_of_uftrace_and_outlives_bad_clients(box, rounds):
    running = Running(box, rounds)
    assert stat.S_IMODE(running.socket.stat().st_mode) == 0o600
    with socket.socket(socket.AF_UNIX) as idle, socket.socket(socket.AF_UNIX) as client:
        idle.connect(str(running.socket))
        with socket.socket(socket.AF_UNIX) as garbled:
            garbled.connect(str(running.socket))
            garbled.sendall(b"no header")
        client.connect(str(running.socket))
        assert exchange(client, 201) == (204, struct.pack("=i", 127))
        for bad in (b"", struct.pack("=ii", 2, -1), struct.pack("=i", 64) + b"f@depth=x\0"):
            assert exchange(client, 203, bad) == (205, struct.pack("=i", 22))
        assert exchange(client, 203, struct.pack("=i", 16) + b"inner;!tiny\0") == (204, b"")
        assert exchange(client, 200) == (204, b"")
    bad = running.client("-D1 -T step@depth=deep")
    assert bad.status == 1 and "depth=deep" in bad.stderr
    running.round()
    assert running.end().tree() == "inner"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_the_agent_refuses_another_user(box, rounds):
    running = Running(box, rounds)
    running.socket.chmod(0o666)
    with socket.socket(socket.AF_UNIX) as client:
        os.seteuid(65534)
        try:
            client.connect(str(running.socket))
        finally:
            os.seteuid(0)
        assert client.recv(1) == b""
    running.end()


def test_a_client_without_an_agent_fails(box):
    result = box.mixtrace("-p", os.getpid(), "-D1")
    assert result.status == 1 and "record with -g" in result.stderr


def test_keep_pid_gives_the_program_our_id_and_no_child(box):
    source = """
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char** argv) { printf("%d %d %s", getpid(), wait(0), argv[2]); return 7; }"""
    process = box.start(MIXTRACE, "record", "--keep-pid", "-P.", box.compile(source), "", "b c")
    result = process.wait()
    assert (result.status, result.stdout) == (7, f"{process.pid} -1 b c")
    await_condition(lambda: "hooked" in process.output(2), "the recorder's summary")
    assert Trace(box, box.path / "uftrace.data", None).tree() == "main{wait getpid printf}"


def test_keep_pid_passes_on_a_failure_to_start(box, rounds):
    assert box.record("--keep-pid -P.", "./missing").run.status == 1
    assert box.record("--keep-pid -P.", rounds, data="no/such").run.status == 255


def test_after_finish_the_recorder_leaves_a_program_that_runs_on(box, rounds):
    reading, writing = os.pipe()
    command = [MIXTRACE, "record", "-P.", "-T", "read@finish", rounds]
    with subprocess.Popen(command, stdin=reading, stdout=subprocess.PIPE, cwd=box.path,
                          env=box.env) as recorder:  # fmt: skip
        try:
            assert recorder.wait(60) == 0
            os.write(writing, b"alive")
        finally:
            os.close(writing)
            os.close(reading)
        assert recorder.stdout.read() == b"alive"
    assert Trace(box, box.path / "uftrace.data", None).tree() == "main{read}"


@pytest.mark.parametrize("command", ["record", "live"])
def test_nop_saves_nothing_and_time_reports(box, command):
    app = box.compile("int main(void) { return 5; }", "-pg")
    result = box.mixtrace(command, "--nop", "--time", app)
    assert result.status == 5
    assert re.fullmatch(
        r"elapsed time: {6}0\.\d{9} sec\n system time: {6}0\.\d{6}000 sec\n"
        r"   user time: {6}0\.\d{6}000 sec\n",
        re.sub(r"[ \d]\d\.", " 0.", result.stdout),
    )
    assert sorted(path.name for path in box.path.iterdir()) == ["app", "app.c"]


def test_nop_passes_a_signal_on(box):
    process = box.start(MIXTRACE, "--nop", "--force", "sh", "-c", "echo up; exec sleep 100")
    await_condition(process.output, "the program")
    process.popen.send_signal(signal.SIGTERM)
    assert process.wait().status == 128 + signal.SIGTERM


def test_under_sudo_the_trace_goes_to_the_user_who_ran_that(box, rounds):
    trace = box.record("-P.", rounds, env={"SUDO_UID": "4321", "SUDO_GID": "8765"})
    owners = {
        (p.stat().st_uid, p.stat().st_gid) for p in [trace.directory, *trace.directory.iterdir()]
    }
    assert owners == {(4321, 8765) if os.geteuid() == 0 else (os.geteuid(), os.getegid())}
