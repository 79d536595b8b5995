"""Source lines by self time: `report --lines`, the TUI and the HTML page."""

import json
import shutil

import pytest

from bench.environment import SOURCE
from support import Trace
from viewers import record_job

FORMAT_1 = SOURCE / "tests" / "samples" / "format-1"
PROGRAM = FORMAT_1 / "sampled.c"
HOT_TEXT = 'x = x * 0.999999 + 0.5;  // <b>Hottest</b> & "quoted"'
SCRIPT = """\
def step(values):
    total = 0
    for value in values: total += value * value % 7
    return total


values = list(range(1000))
print(sum(step(values) for _ in range(5000)))
"""


def lines(trace, options=""):
    rows = json.loads(trace.view("report", f"--lines --format=json {options}").stdout)
    return [(row["function"], row["file"].rpartition("/")[2], row["line"]) for row in rows]


@pytest.fixture
def recorded(box):
    """Its source is not where it was built."""
    return Trace(box, FORMAT_1 / "sampled", None)


def test_the_hottest_line_is_known_after_the_program_is_gone(box):
    app = box.compile(PROGRAM.read_text(), "-O2 -g")
    trace = box.transparent("-P. -t 1ms", app)
    app.unlink()
    (box.path / "app.c").unlink()
    assert lines(trace)[0] == ("relax", "app.c", 5)
    assert lines(trace, "-N relax")[0] == ("step", "app.c", 10)
    assert lines(trace, "--no-samples") == []


def test_python_has_lines_too(box):
    (box.path / "job.py").write_text(SCRIPT)
    assert lines(box.transparent("-t 1ms", "python3", "job.py"))[0] == ("step", "job.py", 3)


def test_time_without_a_line_is_listed_by_function(box):
    trace = box.transparent("-P. -t 1ms", box.compile(PROGRAM, "-O2"))
    assert lines(trace)[0] == ("step", "", None)
    assert "of the time has no known line" in trace.view("report", "--lines").stderr


def test_a_trace_without_samples_names_the_remedy(box, call_tree):
    said = box.record("-P.", call_tree).view("report", "--lines").stderr
    assert "record with a time filter such as -t 1ms" in said


def test_the_ranks_of_a_job_share_their_lines(box):
    job = record_job(box, 2, "-P. -t 1ms", box.compile(PROGRAM, "-O2 -g"))

    def hottest(options):
        return json.loads(job.view("report", f"--lines --format=json {options}").stdout)[0]

    assert lines(job).count(("relax", "sampled.c", 5)) == 1
    assert hottest("")["self_ns"] == sum(hottest(f"--rank {rank}")["self_ns"] for rank in (0, 1))
    box.mixtrace("merge", "-d", "merged", "job.data/rank-0", "job.data/rank-1").ok()
    assert lines(Trace(box, box.path / "merged", None)) == lines(job)


def test_the_tui_lists_a_function_with_or_without_its_source(box, tmux, recorded):
    (box.path / "edit").write_text('echo "editing $*"; read -r line')
    tmux.resize(130, 24)
    tmux.mixtrace(f"tui -d {recorded.directory}", "EDITOR='sh edit'")
    tmux.await_text("5 Lines")
    tmux.press("5")
    tmux.await_selected("relax")
    tmux.press("a")
    tmux.await_text("cannot be read", "100.0%", "sampled.c [line:5]")

    shutil.copy(PROGRAM, box.path)
    tmux.press("a")
    tmux.await_selected(HOT_TEXT)
    tmux.await_text("static inline", without="cannot be read")
    tmux.press("Right")
    tmux.await_text(HOT_TEXT, without="static inline")
    tmux.press("Left", "O")
    tmux.await_text("editing +5 ./sampled.c")
    tmux.press("Enter")
    tmux.await_selected(HOT_TEXT)
    tmux.press("Home")
    tmux.await_selected("sampled.c")
    tmux.press("n")
    tmux.await_selected(HOT_TEXT)
    tmux.press("5", "j", "a")
    tmux.await_selected("10    for (long i = 0; i < rounds / 8")


def test_the_page_lists_a_function_with_or_without_its_source(box, page, recorded):
    def hottest():
        return page.each("#listing .hottest", "[it.cells[2].textContent, it.cells[3].textContent]")

    page.open(recorded)
    assert "Hottest line: sampled.c:5 in relax" in page.text("#findings")
    assert hottest() == [["5", ""]]
    assert "cannot be read" in page.text("#listing .file")

    shutil.copy(PROGRAM, box.path)
    page.open(recorded)
    assert hottest() == [["5", f"  for (long i = 0; i < rounds; i++) {HOT_TEXT}"]]
    assert page.each("#listing b", "1") == []
    page.find("#search").send_keys("step")
    assert hottest()[0][0] == "10"

    page.open(recorded, "--no-samples")
    assert "0.999999" not in page.file.read_text()
