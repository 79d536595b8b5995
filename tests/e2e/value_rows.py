"""Replay's rows without their columns, for the tests of values and events."""

import shlex


def rows(trace, options=""):
    return trace.replay(f"-f none {options}").splitlines()


def recorded_rows(box, options, *command):
    """Of a run that mixtrace has nothing to warn of."""
    trace = box.record(f"-q {options}", *command)
    assert not trace.run.ok().stderr, trace.run.stderr
    return rows(trace)


def uftrace_rows(box, options, *command):
    """What uftrace shows of a recording of its own, which stays in peer.data."""
    words = ["-d", "peer.data", "--no-sched", *shlex.split(options)]
    box.run("uftrace", "record", *words, *command).ok()
    replay = box.run("uftrace", "replay", "-d", "peer.data", "-f", "none")
    return replay.ok().stdout.splitlines()
