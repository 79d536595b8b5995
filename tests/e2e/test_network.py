"""`record --host` and `recv`, on loopback, with uftrace at either end and with broken clients."""

import contextlib
import re
import signal
import socket
import struct
from pathlib import Path

import pytest

from bench.environment import SOURCE
from kernel_rows import without_scheduler_rows
from support import TIMEOUT, Trace, await_condition

UFTRACE = "/usr/bin/uftrace"
TREE = "main{load{leaf} work{nap leaf}}"
NAME, TASK, INFO, FILE, END = 101, 102, 105, 106, 107


def message(kind, body=b"", length=None):
    return struct.pack(">HHI", 0xFACE, kind, len(body) if length is None else length) + body


def file_message(name, content):
    return message(FILE, struct.pack(">i", len(name)) + name + content)


class Server:
    """Our `recv`, on a port that the system chooses. It stores in the box's `served/store`."""

    def __init__(self, box, *options):
        self.box, self.store = box, box.path / "served" / "store"
        self.process = box.start(box.tracer, "recv", "--port", "0", "-d", self.store, *options)
        self.host, port = self.await_message(r"listening on (\S+):(\d+)").groups()
        self.port = int(port)

    def await_message(self, pattern):
        return await_condition(lambda: re.search(pattern, self.process.output(2)), pattern)

    def options(self):
        return f"--host {self.host} --port {self.port}"

    def connect(self):
        return socket.create_connection((self.host, self.port), timeout=TIMEOUT)

    def send(self, data):
        """Returns the reply, once the server has closed the connection."""
        # It may hang up before it has read all.
        with self.connect() as client, contextlib.suppress(OSError):
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            return client.recv(4096)
        return b""

    def trace(self, name):
        return Trace(self.box, self.store / name, None)

    def names(self):
        return sorted(path.name for path in self.store.iterdir())

    def stop(self, how=signal.SIGTERM):
        self.process.popen.send_signal(how)
        return self.process.wait().ok()


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("call_tree.c", "-O0 -pg")


@pytest.fixture
def server(box):
    return Server(box)


def test_samples_are_sent_too(box, server):
    hot = box.compile(SOURCE / "tests" / "samples" / "format-1" / "sampled.c", "-O2 -g")
    box.record(f"-P. -t 1ms {server.options()}", hot, data="hot.data").run.ok()
    rows = server.trace("hot.data").view("report", "--lines --format=csv -f function,line").stdout
    assert rows.splitlines()[1] == "relax,5"


def test_a_recording_is_sent_instead_of_being_kept(box, app, server):
    run = box.record(f"-F main --no-libcall {server.options()}", app, "3").run
    assert (run.status, run.stdout) == (3, "result 3\n")
    assert server.trace("trace.data").tree() == TREE
    assert "exited with code: 3" in server.trace("trace.data").view("info").stdout
    assert [path.name for path in box.path.iterdir()] == ["served"]
    assert not list(box.tmp.iterdir())

    box.mixtrace(
        "-d", "/far/trace.data", "-D1", "--no-libcall", *server.options().split(), app
    ).ok()
    assert server.trace("trace.data").tree() == "main"
    assert server.trace("trace.data.old").tree() == TREE
    assert server.host == "127.0.0.1"
    assert "loopback only" in server.stop(signal.SIGINT).stderr


def test_the_server_listens_where_it_is_told_and_a_taken_port_is_an_error(box, app):
    server = Server(box, "--bind", "127.0.0.2")
    box.record(f"--no-libcall {server.options()}", app).run.ok()
    assert (server.host, server.names()) == ("127.0.0.2", ["trace.data"])
    second = box.mixtrace("recv", "--bind", server.host, "--port", server.port)
    assert second.status == 1
    assert "--port" in second.stderr


def test_without_a_server_nothing_runs(box, app):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = box.record(f"--host 127.0.0.1 --port {closed.getsockname()[1]}", app).run
    assert (run.status, run.stdout) == (1, "")
    assert "cannot connect" in run.stderr
    assert not list(box.path.iterdir())


def test_a_recording_that_is_refused_is_kept_by_the_client(box, app):
    server = Server(box, "--max-size", "100")
    trace = box.record(f"--no-libcall {server.options()}", app)
    assert trace.run.status == 1
    assert "kept here" in trace.run.stderr
    assert trace.tree() == TREE
    server.await_message("larger than 100 B")
    assert sum(path.stat().st_size for path in server.store.rglob("*") if path.is_file()) <= 100


def test_uftrace_sends_to_our_server(box, app, server):
    options = f"record -d sent -A leaf@arg1 --no-libcall {server.options()}"
    box.run(UFTRACE, *options.split(), app, timeout=60).ok()
    server.stop()
    assert "leaf(2);" in server.trace("sent").replay()
    theirs = box.run(UFTRACE, "replay", "-d", server.store / "sent").ok().stdout
    assert "leaf(2);" in without_scheduler_rows(theirs)
    assert (server.store / "sent" / "default.opts").read_text() == ""


def test_we_send_to_the_server_of_uftrace(box, app):
    # It listens on every interface, so both ends get a network of their own.
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if box.run(*isolated, "ip", "link", "set", "lo", "up").status != 0:
        pytest.skip("a network namespace cannot be made here")
    steps = f"""
        ip link set lo up
        {UFTRACE} recv -d store & server=$!
        until [ -n "$(ss -Hltn)" ]; do sleep 0.02; done
        "$@"; status=$?
        kill $server; wait $server; exit $status"""
    record = ["record", "-d", "sent", "--host", "localhost", "-A", "leaf@arg1/i32", "--no-libcall"]
    box.run(*isolated, "sh", "-c", steps, "sh", box.tracer, *record, app).ok()
    assert not (box.path / "sent").exists()
    box.tracer = UFTRACE
    received = Trace(box, box.path / "store" / "sent", None)
    assert received.tree("--no-args") == TREE
    assert "leaf(2);" in received.replay()


def test_clients_that_overlap_get_a_directory_each(box, server):
    clients = [server.connect() for _ in range(20)]
    for number, client in enumerate(clients):
        client.sendall(
            message(NAME, b"same") + message(TASK, struct.pack(">i", 7) + b"%d" % number)
        )
    await_condition(lambda: len(server.names()) == 20, "a directory for each client")
    rest = message(TASK, struct.pack(">i", 7) + b" and more") + message(END)
    for byte in rest:  # A message may be cut anywhere.
        for client in clients:
            client.sendall(bytes([byte]))
    for client in clients:
        with client:
            assert client.recv(100) == b""  # A client of uftrace's kind is never spoken to.
    contents = {(server.store / name / "7.dat").read_text() for name in server.names()}
    assert contents == {f"{number} and more" for number in range(20)}


def test_the_command_starts_after_each_transfer_without_a_shell(box):
    server = Server(box, "--run-cmd", "mktemp 'ran $x;XXXX'")
    server.send(message(NAME, b"cut") + file_message(b"task.txt", b"x"))
    for name in (b"one", b"two"):
        server.send(message(NAME, name) + message(END))
    await_condition(lambda: len(list(server.store.glob("ran $x;*"))) == 2, "both commands")
    server.stop()
    assert len(server.names()) == 5


def test_clients_are_confined_to_the_directory_of_the_server(box, server):
    outside = box.path / "outside"
    outside.mkdir()
    (server.store / "link").symlink_to(outside)
    (server.store / "mine").mkdir()
    (server.store / "mine" / "notes").write_text("mine")
    for name in (b"../up", bytes(outside / "absolute"), b"..", b"link", b"link/in", b"mine"):
        files = file_message(b"../../escaped", b"x") + file_message(bytes(outside / "notes"), b"x")
        server.send(message(NAME, name) + files + message(END))
    assert not list(outside.iterdir())
    assert [path.name for path in server.store.parent.iterdir()] == ["store"]
    assert " ".join(server.names()) == "absolute in link link.2 mine mine.2 uftrace.data up"
    assert [path.read_text() for path in (server.store / "mine").iterdir()] == ["mine"]


BROKEN = [
    b"",
    b"GET / HTTP/1.0\r\n\r\n",
    b"\xfa",
    message(END),
    message(NAME, b"x" * 5000),
    message(NAME, b"\033[2J\0"),
    message(NAME, b"x", length=0xFFFFFFFF),
    message(NAME, b"good"),
    message(NAME, b"x") + message(NAME, b"y"),
    message(NAME, b"x") + message(999, b"body"),
    message(NAME, b"x") + message(0x4D01, b"0\n1\nrun\nlaunch\ngood"),
    message(NAME, b"x") + message(TASK, b"ab"),
    message(NAME, b"x") + message(TASK, struct.pack(">i", -1)),
    message(NAME, b"x") + message(TASK, struct.pack(">i", 1) + b"cut", length=1 << 29),
    message(NAME, b"x") + message(INFO, b"short"),
    message(NAME, b"x") + message(FILE, struct.pack(">i", -5) + b"name"),
    message(NAME, b"x") + message(FILE, struct.pack(">i", 50) + b"name"),
    message(NAME, b"x") + file_message(b"..", b"content"),
]


def test_broken_clients_harm_neither_the_server_nor_what_it_has(box, app, server):
    box.record(f"--no-libcall {server.options()}", app, data="good").run.ok()
    with server.connect():  # One that stays silent holds up nobody.
        for data in BROKEN:
            server.send(data)
        box.record(f"--no-libcall {server.options()}", app, data="x").run.ok()
    assert server.trace("good").tree() == server.trace("x").tree() == TREE
    assert server.names() == ["good", "x", "x.old"]
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 200_000
    messages = server.stop().stderr
    assert "x is incomplete" in messages
    assert "\033" not in messages


@pytest.mark.parametrize("form", ["inside", "outside", "script"])
def test_the_ranks_of_a_job_arrive_in_one_directory(box, server, form):
    source = """#include <mpi.h>
        void step(void) { MPI_Barrier(MPI_COMM_WORLD); }
        int main(int c, char** v) { MPI_Init(&c, &v); step(); return MPI_Finalize(); }"""
    program = box.compile(source, "-O0", compiler="mpicc")
    record = [box.tracer, *f"record -P. --force -d job {server.options()}".split()]
    launcher = ["mpirun", "-n", "2"]
    command = {
        "inside": [*launcher, *record, program],
        "outside": [*record, *launcher, program],
        "script": [*record, "sh", "-c", f"mpirun -n 2 {program}; true"],
    }[form]
    assert "no rank has recorded" not in box.run(*command).ok().stderr
    assert server.names() == ["job"]
    assert server.trace("job").counts()["step"] == 2
    assert server.trace("job").counts("--rank 1")["step"] == 1
    assert not (box.path / "job").exists()
