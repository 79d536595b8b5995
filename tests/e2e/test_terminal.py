"""Colour and the pager, on a pseudo-terminal and with the real less in tmux."""

import contextlib
import os
import select
import tty

import pytest

from bench.environment import MIXTRACE
from support import TIMEOUT, Result, await_condition

OURS = "-P. --no-libcall"
MARKING_PAGER = "sed 's/^/paged:/'"


def on_terminal(box, arguments, **env):
    """Standard output goes to a terminal; standard error is kept apart."""
    screen, device = os.openpty()
    tty.setraw(device)
    process = box.start(MIXTRACE, *arguments.split(), stdout=device, env={"TERM": "xterm"} | env)
    os.close(device)
    shown = b""
    with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):  # EIO is its end.
        while select.select([file], [], [], TIMEOUT)[0] and (block := file.read(65536)):
            shown += block
    result = process.wait()
    return Result(result.status, shown.decode(), result.stderr)


@pytest.fixture
def recorded(box, call_tree):
    box.record(OURS, call_tree, data="uftrace.data").run.ok()


@pytest.mark.usefixtures("recorded")
def test_colour_needs_a_capable_terminal_or_the_option(box):
    def coloured(options, **env):
        return "\x1b[" in on_terminal(box, f"replay --no-pager {options}", **env).ok().stdout

    assert coloured("") and coloured("--color=auto") and coloured("", NO_COLOR="")
    assert not coloured("--color=no")
    assert not coloured("", NO_COLOR="1")
    assert not coloured("", TERM="dumb")
    assert coloured("--color=yes", NO_COLOR="1", TERM="dumb")
    assert "\x1b[" not in box.mixtrace("replay").ok().stdout
    assert "\x1b[" in box.mixtrace("replay", "--color=on").ok().stdout


@pytest.mark.usefixtures("recorded")
@pytest.mark.parametrize("command", ["replay", "report", "graph", "info", "--help"])
def test_output_is_paged_on_a_terminal_only(box, command):
    plain = box.mixtrace(command, env={"PAGER": MARKING_PAGER}).ok().stdout
    assert "paged:" not in plain
    paged = on_terminal(box, f"{command} --color=no", PAGER=MARKING_PAGER).ok().stdout
    assert paged.splitlines() == [f"paged:{line}" for line in plain.splitlines()]
    unpaged = on_terminal(box, f"{command} --color=no --no-pager", PAGER=MARKING_PAGER)
    assert unpaged.ok().stdout == plain


@pytest.mark.usefixtures("recorded")
@pytest.mark.parametrize("pager", ["", "cat", "no-such-pager -R", "/dev/null"])
def test_without_a_working_pager_the_output_is_plain(box, pager):
    shown = on_terminal(box, "report --color=no", PAGER=pager).ok().stdout
    assert shown == box.mixtrace("report").stdout


def test_live_pages_the_replay_but_not_the_program(box, call_tree):
    shown = on_terminal(box, f"{OURS} {call_tree}", PAGER=MARKING_PAGER).ok().stdout
    assert shown.startswith("result 3\npaged:# DURATION")


@pytest.mark.usefixtures("recorded")
def test_less_lets_colour_through_and_does_not_hold_a_short_result(tmux):
    tmux.mixtrace("replay")
    screen = tmux.await_text("status=0")
    assert "} /* main */" in screen and "ESC" not in screen
    assert "\x1b[32mms" in tmux.screen("-e")


def test_quitting_less_early_is_quiet_and_leaves_warnings_on_the_screen(box, tmux):
    box.record(OURS, box.compile("many_calls.c"), data="uftrace.data").run.ok()
    tmux.mixtrace("replay -N no_such_function")
    screen = tmux.await_text("\n:")
    assert "main() {" in screen and "status=" not in screen
    tmux.press("q")
    screen = tmux.await_text("status=0")
    assert "ERROR" not in screen and "pipe" not in screen
    assert "WARN: " in screen and "no_such_function" in screen.partition("WARN: ")[2]


def test_ctrl_c_leaves_the_terminal_to_less_and_live_still_cleans_up(box, tmux):
    tmux.mixtrace(f"{OURS} {box.compile('many_calls.c')}")
    tmux.await_text("\n:")
    tmux.press("C-c")
    # less drops keys that arrive with the interrupt, so repeat until it answers one.
    await_condition(lambda: tmux.press("G") or "(END)" in tmux.screen(), "less to go to the end")
    assert "ready>" not in tmux.screen()
    tmux.press("q")
    tmux.await_text("ready>")
    assert list(box.tmp.glob("mixtrace*")) == []
