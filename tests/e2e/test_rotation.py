"""A new recording moves the last one to DIR.old, and never touches what is not a trace."""

import pytest

from support import Trace

OURS = "-P. --no-libcall"


def contents(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def old_tree(box):
    return Trace(box, box.path / "trace.data.old", None).tree()


@pytest.mark.parametrize("data", ["trace.data", "trace.data/"])
def test_the_previous_recording_is_kept(box, call_tree, data):
    for function in "leaf", "load", "nap":
        trace = box.record(f"{OURS} -F {function}", call_tree, data=data)
    assert (trace.tree(), old_tree(box)) == ("nap", "load{leaf}")
    assert sorted(path.name for path in box.path.glob("trace*")) == ["trace.data", "trace.data.old"]


def test_an_empty_directory_may_be_used(box, call_tree):
    (box.path / "trace.data").mkdir()
    assert box.record(f"{OURS} -D1", call_tree).tree() == "main"


@pytest.mark.parametrize("name", ["thesis.tex", "info", "task.txt"])
def test_a_foreign_directory_survives_any_number_of_tries(box, call_tree, name):
    mine = box.path / "trace.data"
    mine.mkdir()
    (mine / name).write_text("years of work")
    for _ in range(3):
        run = box.record(OURS, call_tree).run
        assert (run.status, run.stdout) == (255, "")
        assert "trace.data" in run.stderr
    assert contents(mine) == {name: "years of work"}
    assert not (box.path / "trace.data.old").exists()


def test_a_foreign_old_directory_survives(box, call_tree):
    mine = box.path / "trace.data.old"
    mine.mkdir()
    (mine / "thesis.tex").write_text("years of work")
    for _ in range(3):
        box.record(OURS, call_tree)
    assert contents(mine) == {"thesis.tex": "years of work"}


def test_a_file_in_the_way_survives(box, call_tree):
    (box.path / "trace.data").write_text("years of work")
    assert box.record(OURS, call_tree).run.status == 255
    assert (box.path / "trace.data").read_text() == "years of work"


def test_a_directory_that_cannot_be_made_gives_255(box, call_tree):
    run = box.record(OURS, call_tree, data=f"{call_tree}/below-a-file").run
    assert (run.status, run.stdout) == (255, "")


def test_a_program_that_cannot_start_costs_no_recording(box, call_tree):
    box.record(f"{OURS} -F load", call_tree).run.ok()
    box.record(f"{OURS} -F nap", call_tree).run.ok()
    trace = box.record(OURS, "./mistyped")
    assert trace.run.status == 1
    assert (trace.tree(), old_tree(box)) == ("nap", "load{leaf}")
