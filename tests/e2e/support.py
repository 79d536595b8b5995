"""Builds programs, runs them with and without mixtrace, and reads what it prints.

    def test_nesting(box):
        app = box.compile("void leaf(void) {} int main(void) { leaf(); }", "-O0")
        trace = box.transparent("-P. --no-libcall", app)
        assert trace.tree() == "main{leaf}"
        assert trace.counts() == {"main": 1, "leaf": 1}

Options are one string, split as a shell would; a command is its words.

mixtrace runs with its defaults, so a pre-emption may show anywhere. `counts`, `calls`, `tree` and
`replay` set the scheduler's rows apart; `view` and `all_counts` have them.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from bench.environment import MIXTRACE, SOURCE, private_environment
from kernel_rows import is_scheduler_event, without_scheduler_rows

PROGRAMS = SOURCE / "tests" / "programs"
# From uname, which under tests/aarch64/emulate is not this interpreter's.
MACHINE = subprocess.check_output(["uname", "-m"], text=True).strip()
EMULATED = "MIXTRACE_EMULATED" in os.environ
ARCH = SOURCE / "arch" / MACHINE
C_COMPILERS = ["gcc", "clang"]
CXX_COMPILERS = ["g++", "clang++"]
x86_only = pytest.mark.skipif(MACHINE != "x86_64", reason="x86-64 only")
QUICK_PIC = [
    "cells=256",
    "particles_per_cell=8",
    "steps=8",
    "probes=16",
    "modes=4",
    "stall_calls=5",
]
TIMEOUT = 120  # Seconds. It only ends hangs: no test measures speed.

# Any other of ours, or one of pytest's, would change the defaults of what a test runs.
_HARNESS_VARIABLES = {"MIXTRACE_BUILD", "MIXTRACE_EMULATED"}
_DURATION = r" *(\d+\.\d{3}) +(us|ms|s)"
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass
class Result:
    status: int  # As a shell gives it: 128 + N for signal N.
    stdout: str
    stderr: str

    def ok(self):
        assert self.status == 0, f"status {self.status}\n{self.stderr}"
        return self


@dataclass(eq=False)
class Call:
    name: str
    tid: int
    parent: "Call | None" = field(default=None, repr=False)
    seconds: float | None = None  # None if replay shows no duration.
    is_start_estimated: bool = False
    children: list["Call"] = field(default_factory=list, repr=False)

    def __str__(self):
        return self.name + (f"{{{format_tree(self.children)}}}" if self.children else "")

    def stack(self):
        """The names from the outermost caller down to this call."""
        return (self.parent.stack() if self.parent else []) + [self.name]


def format_tree(calls):
    return " ".join(map(str, calls))


def parse_whole_report(text):
    """Calls and events by name, from the default layout of `report`."""
    rows = (re.fullmatch(r" .*? (\d+)  (\S.*)", line) for line in text.splitlines()[2:])
    return Counter({row[2]: int(row[1]) for row in rows})


def parse_report(text):
    """The same without the scheduler's events."""
    counts = parse_whole_report(text)
    return Counter({name: counts[name] for name in counts if not is_scheduler_event(name)})


def parse_replay(text):
    """Every call in order of entry, from the default layout of `replay`."""
    calls, stacks = [], {}
    for line in text.splitlines():
        row = re.fullmatch(r"([^|]*)\[ *(\d+)\] \| ( *)(.*)", line)
        if not row or row[4].startswith("/*"):
            continue
        duration = re.search(_DURATION, row[1])
        seconds = float(duration[1]) * _SECONDS[duration[2]] if duration else None
        tid, indent, body = int(row[2]), len(row[3]), row[4]
        stack = stacks.setdefault(tid, {})  # Open calls by their indent.
        while stack and next(reversed(stack)) > indent:
            stack.popitem()
        left = stack.pop(indent, None)
        if body.startswith("}"):
            if left:
                left.seconds = seconds
            continue
        name, ending = re.fullmatch(r"(.*?)(?:\(\))?(;| \{)(?: /\*.*)?", body).groups()
        call = Call(name, tid, next(reversed(stack.values()), None), seconds)
        call.is_start_estimated = "estimated start" in body
        if call.parent:
            call.parent.children.append(call)
        if ending != ";":
            stack[indent] = call
        calls.append(call)
    return calls


@dataclass
class Trace:
    box: "Box"
    directory: Path
    run: Result  # Of `record`.

    def view(self, command, options=""):
        """Runs an analysis command, which must succeed."""
        return self.box.mixtrace(command, "-d", self.directory, *shlex.split(options)).ok()

    def counts(self, options=""):
        return parse_report(self.view("report", options).stdout)

    def all_counts(self, options=""):
        return parse_whole_report(self.view("report", options).stdout)

    def replay(self, options=""):
        text = self.view("replay", options).stdout
        return without_scheduler_rows(text, merge="--no-merge" not in options)

    def calls(self, options=""):
        return parse_replay(self.view("replay", options).stdout)

    def trees(self, options=""):
        """One tree for each task, in order of appearance, like `main{load{atoi leaf} work}`."""
        roots = {}
        for call in self.calls(options):
            if not call.parent:
                roots.setdefault(call.tid, []).append(call)
        return [format_tree(calls) for calls in roots.values()]

    def tree(self, options=""):
        """The same for a trace of at most one task."""
        trees = self.trees(options)
        assert len(trees) <= 1, trees
        return "".join(trees)


def await_condition(condition, what):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Process:
    """A command in a session of its own. Files take its output, so a daemon cannot block us."""

    def __init__(self, command, stdin, **popen):
        self._files = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        source, out, err = self._files
        source.write(stdin.encode())
        source.seek(0)
        streams = {"stdin": source, "stdout": out, "stderr": err}
        self.popen = subprocess.Popen(command, start_new_session=True, **(streams | popen))
        self.pid = self.popen.pid

    def output(self, fd=1):
        """What it has written so far."""
        file = self._files[fd].fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="backslashreplace")

    def wait(self, timeout=TIMEOUT):
        try:
            code = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.popen.args} hung\n{self.output(2)}") from None
        return Result(code if code >= 0 else 128 - code, self.output(1), self.output(2))

    def close(self):
        if self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        for file in self._files:
            file.close()


class Box:
    """A test's own working directory, cache and temporary directory."""

    tracer = MIXTRACE

    def __init__(self, scratch):
        self.path = scratch / "work"
        self.path.mkdir()
        self.env = {
            name: value
            for name, value in private_environment(scratch).items()
            if not name.startswith(("MIXTRACE_", "PYTEST_")) or name in _HARNESS_VARIABLES
        }
        self.tmp = Path(self.env["TMPDIR"])
        self._processes = []

    def close(self):
        for process in self._processes:
            process.close()

    def start(self, *command, env=None, stdin="", **popen):
        """`env` adds to the environment; the other keywords are those of Popen."""
        popen = {"cwd": self.path, "env": self.env | (env or {})} | popen
        self._processes.append(Process([str(word) for word in command], stdin, **popen))
        return self._processes[-1]

    def run(self, *command, timeout=TIMEOUT, **how):
        return self.start(*command, **how).wait(timeout)

    def mixtrace(self, *arguments, **how):
        return self.run(MIXTRACE, *arguments, **how)

    def compile(self, source, flags="", *, compiler=None, name="app"):
        """Builds source text, or a file in tests/programs, and returns the path of the result.

        The default compiler is g++ for a .cpp file, else gcc. Text is C++ if the compiler is.
        """
        if isinstance(source, str) and not re.fullmatch(r"[\w./-]+", source):
            file = self.path / (Path(name).name + (".cpp" if "++" in (compiler or "") else ".c"))
            file.write_text(source)
        else:
            file = PROGRAMS / source
        compiler = compiler or ("g++" if file.suffix == ".cpp" else "gcc")
        standard = ["-std=gnu++20"] if "++" in compiler else []
        self.run(compiler, *standard, f"-I{ARCH}", file, *shlex.split(flags), "-o", name).ok()
        return self.path / name

    def record(self, options, *command, data="trace.data", **how):
        """Asserts nothing: see the result's `run`."""
        run = self.mixtrace("record", "-d", data, *shlex.split(options), *command, **how)
        return Trace(self, self.path / data, run)

    def transparent(self, options, *command, status=0, data="trace.data", **how):
        """Records a command that must end with `status`, and behave as it does untraced.

        Its standard error must be there in full, among whatever mixtrace adds.
        """
        native = self.run(*command, **how)
        assert native.status == status, f"the untraced run failed\n{native.stderr}"
        trace = self.record(options, *command, data=data, **how)
        assert trace.run.status == native.status, trace.run.stderr
        assert trace.run.stdout == native.stdout, trace.run.stderr
        assert not Counter(native.stderr.splitlines()) - Counter(trace.run.stderr.splitlines())
        return trace
