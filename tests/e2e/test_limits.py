"""`record` names a limit of the job that is too low, before it starts the program."""

import pytest

from bench.environment import MIXTRACE


@pytest.mark.parametrize(
    "limit, option",
    [("stack=131072", "-s"), ("fsize=20000", "-f"), ("data=20000000", "-d"), ("as=60000000", "-v")],
)
def test_too_low_to_record(box, limit, option):
    run = box.run("prlimit", f"--{limit}", MIXTRACE, "record", "-P.", "echo", "ran")
    assert run.status == 1 and run.stdout == ""
    assert f"raise `ulimit {option}` to " in run.stderr


def test_low_enough_for_our_share_to_matter(box):
    run = box.run("prlimit", "--as=1000000000", MIXTRACE, "record", "-P.", "echo", "ran").ok()
    assert run.stdout == "ran\n" and run.stderr.count("raise `ulimit -v`") == 1
