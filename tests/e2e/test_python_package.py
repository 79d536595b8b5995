"""The `mixtrace` package for notebooks."""

import json
import sys
from collections import Counter

import pytest

from bench.environment import MIXTRACE, SOURCE
from kernel_rows import is_scheduler_event

sys.path.insert(0, str(SOURCE / "python"))
import mixtrace  # noqa: E402

TALLY = SOURCE / "tests" / "samples" / "tally" / "trace"
PROGRAM = """
void leaf(void) {}
void branch(int n) { while (n--) leaf(); }
int main(void) { branch(10000); branch(2); leaf(); }
"""


@pytest.fixture(autouse=True)
def program_under_test(monkeypatch):
    monkeypatch.setenv("MIXTRACE", str(MIXTRACE))


@pytest.fixture
def recorded(box):
    return box.record("-P. --no-libcall --srcline", box.compile(PROGRAM, "-O0 -g"))


def with_parents(table):
    """The rows that are not the scheduler's, each with its parent's place among those."""
    assert [row.id for row in table] == list(range(len(table)))
    own = [row for row in table if not is_scheduler_event(row.name)]
    places = {None: None} | {row.id: place for place, row in enumerate(own)}
    return [(row, places[row.parent]) for row in own]


def test_the_report_agrees_with_the_command(recorded):
    report = mixtrace.open(recorded.directory).report()
    assert {row.name: row.calls for row in report} == recorded.all_counts()
    main = report[0]
    assert (main.name, main.kind, main.module, main.line) == ("main", "native", "app", 4)
    assert main.file.endswith("app.c")
    assert sum(row.self_ns for row in report) == main.total_ns


@pytest.mark.parametrize("name", ["functions", "task", "ranks"])
def test_a_table_has_the_rows_of_the_report_in_json(recorded, name):
    option = "" if name == "functions" else f"--{name}"
    rows = json.loads(recorded.view("report", f"{option} --format=json").stdout)
    table = mixtrace.open(recorded.directory).table(name)
    assert table == rows
    assert table.columns == tuple(rows[0])


def test_a_table_obeys_filters_fields_and_sort_keys(recorded):
    trace = mixtrace.open(recorded.directory).select("--no-sched", filter="branch")
    frame = trace.table("functions", fields="call", sort=["call"]).to_pandas()
    assert list(frame.columns) == ["function", "calls", "sampled_ns"]
    assert list(frame.function) == ["leaf", "branch"]
    assert list(frame.calls) == [10002, 2]
    assert frame.calls.dtype == "int64"


def test_a_table_that_the_trace_lacks_has_its_columns_and_a_warning(recorded):
    with pytest.warns(mixtrace.TraceWarning, match="holds no MPI calls"):
        frame = mixtrace.open(recorded.directory).table("waits", by="cause").to_pandas()
    assert list(frame.columns) == ["time_ns", "share_percent", "rank", "function"]
    assert frame.empty


def test_blank_cells_leave_whole_numbers_whole_in_pandas():
    frame = mixtrace.Report(["rank"], [{"rank": 2**60 + 1}, {"rank": None}]).to_pandas()
    assert frame["rank"][0] == 2**60 + 1
    assert list(frame["rank"].isna()) == [False, True]


@pytest.mark.parametrize(
    ("name", "by", "message"),
    [("help", None, "choose among functions, task"), ("mem", "colour", "no such table")],
)
def test_a_wrong_name_of_a_table_says_what_is_possible(recorded, name, by, message):
    with pytest.raises(mixtrace.Error, match=message):
        mixtrace.open(recorded.directory).table(name, by)


def test_the_tree_has_a_row_for_each_path(recorded):
    tree = mixtrace.open(recorded.directory).tree()
    assert [(parent, row.depth, row.name, row.calls) for row, parent in with_parents(tree)] == [
        (None, 0, "main", 1),
        (0, 1, "branch", 2),
        (1, 2, "leaf", 10002),
        (0, 1, "leaf", 1),
    ]


def test_calls_come_in_order_of_entry_and_know_their_callers(recorded):
    trace = mixtrace.open(recorded.directory)
    calls = trace.calls()
    own = with_parents(calls)
    assert len(own) == 10006
    assert [(call.name, parent) for call, parent in own[-4:]] == [
        ("branch", 0),
        ("leaf", 10002),
        ("leaf", 10002),
        ("leaf", 0),
    ]
    assert sorted(trace.iter_calls()) == list(calls)
    self_times = Counter()
    for call in calls:
        self_times[call.name] += call.self_ns
    assert self_times == {row.name: row.self_ns for row in trace.report()}
    first = next(call for call in trace.iter_calls() if not is_scheduler_event(call.name))
    assert first.name == "leaf"  # The reader is stopped, not waited for.


def test_filters_apply_to_every_table():
    trace = mixtrace.open(TALLY).select(filter="Tally.add", libcall=False)
    for table in trace.report(), trace.tree(), trace.calls():
        assert [(row.name, row.kind) for row in table] == [("Tally.add", "python")]
    top = mixtrace.open(TALLY).select("-N", "run", depth=2).calls()
    assert [call.name for call in top] == ["__main__.<module>", "builtins.__build_class__"]


def test_frames_have_typed_columns():
    pandas = pytest.importorskip("pandas")
    trace = mixtrace.open(TALLY)
    frame = trace.calls().to_pandas()
    assert list(frame.columns) == list(mixtrace.Call._fields)
    assert frame.parent[0] is pandas.NA
    assert frame.total_ns.dtype == "int64"
    totals = trace.report().to_pandas().set_index("name").total_ns
    assert frame.groupby("name").total_ns.sum().to_dict() == totals.to_dict()
    with pytest.warns(mixtrace.TraceWarning, match="shorter than 1 s"):
        assert trace.select(time_filter="1s").tree().to_pandas().shape == (0, 9)


def test_mistakes_are_explained(box, monkeypatch):
    with pytest.raises(mixtrace.Error, match="nowhere"):
        mixtrace.open(box.path / "nowhere")
    with pytest.raises(mixtrace.Error, match="soon"):
        mixtrace.open(TALLY).select(time_filter="soon").report()
    with pytest.warns(mixtrace.TraceWarning, match="typo.*has no effect"):
        mixtrace.open(TALLY).select(filter="typo").report()
    monkeypatch.setenv("MIXTRACE", "/nowhere/mixtrace")
    with pytest.raises(mixtrace.Error, match="put mixtrace on PATH"):
        mixtrace.open(TALLY)
