"""The default command: record, replay, and leave nothing behind."""

import os
import select
import signal
import subprocess

import pytest

from bench.environment import MIXTRACE
from support import TIMEOUT, await_condition, format_tree, parse_replay, parse_report

OURS = ["-P.", "--no-libcall"]


def tree_in(text):
    return format_tree(call for call in parse_replay(text) if not call.parent)


def assert_nothing_left(box):
    assert os.listdir(box.tmp) == []
    assert list(box.path.glob("*.data*")) == []


@pytest.mark.parametrize("command", [[], ["live"]])
def test_the_programs_output_comes_first_and_then_its_replay(box, call_tree, command):
    result = box.mixtrace(*command, *OURS, call_tree).ok()
    assert result.stdout.startswith("result 3\n# DURATION")
    assert tree_in(result.stdout) == "main{load{leaf} work{nap leaf}}"
    assert result.stderr == ""
    assert_nothing_left(box)


def test_a_failing_program_is_replayed_and_gives_the_status(box, call_tree):
    result = box.mixtrace(*OURS, "-D1", call_tree, "9")
    assert (result.status, tree_in(result.stdout)) == (9, "main")
    assert_nothing_left(box)


def test_filters_act_once(box, call_tree):
    result = box.mixtrace(*OURS, "-F", "work", "-N", "leaf", "-t", "100ms", call_tree).ok()
    assert tree_in(result.stdout) == "work{nap}"
    assert result.stderr == ""  # A second pass would find no function named leaf.


def test_report_comes_before_the_replay(box, call_tree):
    stdout = box.mixtrace(*OURS, "--report", "-s", "call", call_tree).ok().stdout
    report, replay = stdout.split("#\n# uftrace report\n#\n")[1].split("\n#\n# uftrace replay\n#\n")
    assert next(iter(parse_report(report).items())) == ("leaf", 2)
    assert tree_in(replay) == "main{load{leaf} work{nap leaf}}"


def test_record_keeps_the_data(box, call_tree):
    stdout = box.mixtrace(*OURS, "--record", "-d", "kept", call_tree).ok().stdout
    assert "result 3\n" + box.mixtrace("replay", "-d", "kept").ok().stdout == stdout


def test_an_unusable_tmpdir_is_passed_over(box, call_tree):
    result = box.mixtrace(*OURS, "-D1", call_tree, env={"TMPDIR": str(box.path / "missing")})
    assert tree_in(result.ok().stdout) == "main"


def test_nothing_is_left_if_the_program_cannot_start(box):
    assert box.mixtrace("-P.", "./missing").status == 1
    assert_nothing_left(box)


def test_nothing_is_left_if_the_reader_goes_away(box):
    app = box.compile("many_calls.c")
    result = box.run("bash", "-o", "pipefail", "-c", '"$@" | head -n 1', "-", MIXTRACE, "-P.", app)
    assert (result.status, result.stdout[:10], result.stderr) == (0, "# DURATION", "")
    assert_nothing_left(box)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_nothing_is_left_after_a_signal_during_the_replay(box, number):
    live = box.start(MIXTRACE, "-P.", box.compile("many_calls.c"), stdout=subprocess.PIPE)
    with live.popen.stdout as unread:
        assert select.select([unread], [], [], TIMEOUT)[0]
        assert os.listdir(box.tmp) != []
        live.popen.send_signal(number)
        assert live.wait().status == 128 + number
    assert_nothing_left(box)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_the_run_still_gives_a_replay(box, number):
    source = """
        #include <unistd.h>
        void hang(void) { write(1, "ready\\n", 6); pause(); }
        int main(void) { hang(); }
    """
    live = box.start(MIXTRACE, *OURS, box.compile(source))
    await_condition(live.output, "the program")
    os.killpg(live.pid, number)
    result = live.wait()
    assert (result.status, tree_in(result.stdout)) == (128 + number, "main{hang}")
    assert_nothing_left(box)
