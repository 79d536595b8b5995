"""NFS reports a full quota only when a file is closed. strace plays that part."""

import pytest

from bench.environment import MIXTRACE


def failing_close(box, *paths):
    chosen = [word for path in paths for word in ("--trace-path", box.path / path)]
    return ["strace", "-f", "-o", "/dev/null", *chosen, "--inject=close:error=EDQUOT"]


@pytest.mark.parametrize("name", ["events-000001.dat", "tables.dat", "info"])
def test_a_cut_trace_is_no_success(box, call_tree, name):
    words = [*failing_close(box, f"uftrace.data/{name}"), MIXTRACE, "record", "-P.", call_tree]
    run = box.run(*words)
    assert run.status == 1 and "Disk quota exceeded" in run.stderr
    assert "Disk quota exceeded" in box.mixtrace("report").stderr


def test_the_programs_own_failure_wins(box):
    record = [MIXTRACE, "record", "--force", "sh", "-c", "exit 7"]
    run = box.run(*failing_close(box, "uftrace.data/tables.dat"), *record)
    assert run.status == 7 and "Disk quota exceeded" in run.stderr


def test_a_cut_rank_fails_the_record_outside_and_not_the_job(box, call_tree):
    job = ["sh", "-c", f'PMI_RANK=0 PMI_SIZE=1 {call_tree} >/dev/null; echo "rank: $?"']
    failing = failing_close(box, "uftrace.data/rank-0/tables.dat")
    run = box.run(*failing, MIXTRACE, "record", "--force", "-P.", *job)
    assert (run.status, run.stdout) == (1, "rank: 0\n") and "Disk quota exceeded" in run.stderr


def test_a_cut_output_is_an_error(box, call_tree):
    box.mixtrace("record", "-P.", call_tree).ok()
    with open(box.path / "out.json", "w") as output:
        result = box.run(
            *failing_close(box, "out.json"), MIXTRACE, "dump", "--chrome", stdout=output
        )
    assert result.status != 0
    assert "Disk quota exceeded" in result.stderr


def test_a_cut_export_does_not_replace_a_good_file(box, call_tree):
    box.mixtrace("record", "-P.", call_tree).ok()
    (box.path / "out.json").write_text("good")
    # With -D the traced command keeps the shell's process id, after which the draft is named.
    script = (
        'exec strace -D -o /dev/null -P "$PWD/out.json.part-$$" --inject=close:error=EDQUOT "$@"'
    )
    result = box.run("sh", "-c", script, "-", MIXTRACE, "dump", "--chrome", "-o", "out.json")
    assert result.status != 0
    assert [path.read_text() for path in box.path.glob("out.json*")] == ["good"]
