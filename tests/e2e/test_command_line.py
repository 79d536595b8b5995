"""Options, messages and exit statuses, from the outside."""

import os
import re

import pytest

from bench.environment import MIXTRACE
from support import parse_report

OURS = "-P. --no-libcall"
WHOLE_TREE = "main{load{leaf} work{nap leaf}}"


def test_without_arguments_it_lists_the_commands(box):
    usage = box.mixtrace().ok().stdout
    assert {"record", "replay", "live", "report", "graph", "info", "doctor"} <= set(usage.split())
    assert box.mixtrace("--usage").ok().stdout == usage


def test_the_version_is_one_line_under_either_name(box):
    version = box.mixtrace("--version").ok().stdout
    assert re.fullmatch(r"mixtrace v\d[\w.+]* \( (\w+ )+\)\n", version)
    assert box.run(MIXTRACE.with_name("uftrace"), "-V").ok().stdout == version


def test_every_option_of_uftrace_is_known_by_its_name_and_letter(box):
    theirs = box.run("/usr/bin/uftrace", "--help").stdout
    options = re.findall(r"^  (?:(-\w),? +| {4})(--[\w-]+)", theirs, re.MULTILINE)
    assert len(options) > 80
    for spelling in {spelling for option in options for spelling in option if spelling}:
        stderr = box.mixtrace("--version", spelling).stderr
        assert not stderr or "it needs a value" in stderr, stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("record --no-libcal1", "did you mean --no-libcall?"),
        ("record -t 1lightyear", "cannot use '1lightyear' for -t"),
        ("record -D 0", "from 1 to 65534"),
        ("record -l --no-libcall", "contradict"),
        ("record --opt-file missing", "missing: No such file"),
        ("record --logfile no/such/log", "no/such/log"),
        ("record -K 0", "from 1 to 50"),
        ("recrod", "did you mean record?"),
        ("live -f bogus", "bogus"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(box, arguments, message):
    result = box.mixtrace(*arguments.split(), "--force", "touch", "ran")
    assert (result.status, result.stdout) == (1, "")
    assert "ERROR: " in result.stderr and message in result.stderr
    assert os.listdir(box.path) == []


@pytest.mark.parametrize("arguments", ["record", "live", "doctor", "record -P. ./missing"])
def test_a_missing_program_is_an_error(box, arguments):
    result = box.mixtrace(*arguments.split())
    assert result.status == 1 and "ERROR: " in result.stderr


@pytest.mark.parametrize("command", ["replay", "report", "graph", "info"])
def test_missing_data_gives_255(box, command):
    result = box.mixtrace(command)
    assert (result.status, result.stdout) == (255, "")
    assert "uftrace.data" in result.stderr


def test_statuses_of_views(box, call_tree):
    box.record(OURS, call_tree, data="uftrace.data").run.ok()
    expected = {
        "report -s bogus": 255,
        "report -f bogus": 1,
        "report --avg-total --avg-self": 1,
        "replay --format=csv": 1,
        "graph no_such_function": 0,
        "info -P. -a -t 1ms": 0,
    }
    assert {line: box.mixtrace(*line.split()).status for line in expected} == expected
    with open("/dev/full", "w") as full:
        result = box.mixtrace("report", stdout=full)
    assert result.status == 1 and "No space left" in result.stderr


def test_record_returns_the_status_of_the_program(box, call_tree):
    assert box.record(OURS, call_tree, "42").run.status == 42
    assert box.record("--force", "sh", "-c", "kill -TERM $$").run.status == 143


@pytest.mark.parametrize(
    "options, tree",
    [
        ("-F work", "work{nap leaf}"),
        ("--notrace=work", "main{load{leaf}}"),
        ("-D2", "main{load work}"),
        ("--match glob -F 'lo*'", "load{leaf}"),
        ("-F load -F nap", "load{leaf} nap"),
        ("-F nap -t 100000µs", "nap"),
        ("-t 2H -t 0", WHOLE_TREE),
        ("--no-event --no-sched --libmcount-single -b 1MiB --clock mono_raw", WHOLE_TREE),
    ],
)
def test_options_mean_the_same_when_recording_and_replaying(box, call_tree, options, tree):
    assert box.record(f"{OURS} {options}", call_tree).tree() == tree
    assert box.record(OURS, call_tree).tree(options) == tree


def test_an_option_file_can_hold_the_whole_command(box, call_tree):
    text = f"\ufeff# Mine\r\nrecord -P.\t--no-libcall\r\n-d 'my data' -F work\r\n{call_tree} 7\r\n"
    (box.path / "options").write_text(text)
    assert box.mixtrace("--opt-file", "options").status == 7
    report = box.mixtrace("report", "-d", "my data/").ok().stdout
    assert parse_report(report) == {"work": 1, "nap": 1, "leaf": 1}


def test_an_option_file_can_be_a_pipe(box):
    script = '"$0" --opt-file <(sleep 0.1; echo --version)'
    assert box.run("bash", "-c", script, MIXTRACE).ok().stdout.startswith("mixtrace v")


def test_messages_can_be_silenced_or_sent_to_a_file(box, call_tree):
    assert "report" in box.record(OURS, call_tree).run.stderr
    assert box.record(f"{OURS} -q", call_tree).run.stderr == ""
    assert box.record(f"{OURS} -Pnothing --logfile log", call_tree).run.stderr == ""
    assert re.search("^WARN: .*nothing", (box.path / "log").read_text(), re.MULTILINE)


def test_views_find_the_data_from_inside_it(box, call_tree):
    trace = box.record(OURS, call_tree)
    assert box.mixtrace("report", cwd=trace.directory).ok().stdout == trace.view("report").stdout


def test_words_that_a_view_ignores_are_pointed_out(box, call_tree):
    result = box.record(OURS, call_tree).view("graph", "work -D 1")
    assert "(1) nap" in result.stdout and "WARN: ignoring '-D'" in result.stderr


def test_doctor_runs_nothing_and_tells_by_its_status(box, call_tree):
    result = box.mixtrace("doctor", "-P.", call_tree).ok()
    assert "hookable: " in result.stdout and "result 3" not in result.stdout
    assert not (box.path / "uftrace.data").exists()
    static = box.compile("call_tree.c", "-static", name="static")
    result = box.mixtrace("doctor", "-P.", static)
    assert result.status == 1 and "static" in result.stdout


@pytest.mark.parametrize("command", ["record", "live"])
@pytest.mark.parametrize("setup", [":", "trap '' PIPE INT HUP; exec 7</dev/null; umask 027"])
def test_the_program_inherits_our_callers_state(box, command, setup):
    program = box.compile("process_state.c")
    caller = ["bash", "-c", f'{setup}; exec "$@"', "-"]
    native = box.run(*caller, program).ok().stdout
    traced = box.run(*caller, MIXTRACE, command, "-P.", "--logfile=log", program).ok().stdout
    assert traced.partition("end\n")[:2] == (native.removesuffix("end\n"), "end\n")
