"""NFS reports a full quota only when a file is closed. strace plays that part."""

import pytest

from bench.environment import MIXTRACE


def failing_close(box, *paths):
    chosen = [word for path in paths for word in ("--trace-path", box.path / path)]
    return ["strace", "-f", "-o", "/dev/null", *chosen, "--inject=close:error=EDQUOT"]


@pytest.mark.parametrize("name", ["events-000001.dat", "tables.dat", "info"])
def test_a_cut_trace_is_no_success(box, call_tree, name):
    words = [*failing_close(box, f"uftrace.data/{name}"), MIXTRACE, "record", "-P.", call_tree]
    assert "Disk quota exceeded" in box.run(*words).stderr
    assert "Disk quota exceeded" in box.mixtrace("report").stderr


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
