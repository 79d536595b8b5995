"""`info` says what a recording cost. Times vary, but the sampled counts and the advice do not."""

import re
import shlex

import pytest

from viewers import record_job

PROGRAM = """
#include <cstdlib>
volatile int sink;
#define LOOP for (int i = 0; i < n; i++) sink = i
struct Grid {
  void operator[](int n) { LOOP; }
  void operator-(int n) { LOOP; }
  void operator--(int n) { LOOP; }
};
void inner(int n) { LOOP; }
void outer(int n) { inner(n); }
int main() {
  Grid grid;
  for (int i = 0; i < 400000; i++) {
    grid[1], grid[2], grid - 1, outer(1), sink = atoi("1");
  }
  grid--;
}
"""


def count(text):
    return int(text.replace(",", ""))


def overhead_of(trace):
    """All hooked calls, those of the costliest functions, and the options that are advised."""
    text = trace.view("info").stdout.partition("# estimated overhead")[2]
    rows = re.findall(r"^# +[\d.]+ +[um]?s +\d+% +([\d,]+)  (.*)$", text, re.MULTILINE)
    advice = re.search(r"^#   (-U .*)$", text, re.MULTILINE)
    total = re.search(r"^# in hooks +: about .* for ([\d,]+) calls$", text, re.MULTILINE)[1]
    return count(total), {name: count(calls) for calls, name in rows}, advice and advice[1]


def leave_out_the_advised(record, options):
    """Each round names the functions with nine tenths of the time that is left."""
    for _ in range(4):
        trace = record(options)
        assert "matched no function" not in trace.run.stderr
        total, _, advice = overhead_of(trace)
        if not advice:
            return trace, total
        options += " " + advice
    raise AssertionError(f"{options} does not help")


@pytest.fixture
def app(box):
    return box.compile(PROGRAM, "-O0", compiler="g++")


@pytest.mark.parametrize("options", ["", "-t 1s --no-prune", "-t 1s -D 50", "--clock=mono_raw"])
def test_hooked_calls_are_estimated_whether_kept_or_not(box, app, options):
    total, by_name, _ = overhead_of(box.record(f"-P. {options}", app))
    if "-D" not in options:  # With it, one hook serves outer and inner.
        assert total == pytest.approx(2_400_000, rel=0.05)
    assert by_name["Grid::operator[]"] == pytest.approx(800_000, rel=0.25)


@pytest.mark.parametrize("options", ["", "-t 1s", "--match=glob", "--demangle=full"])
def test_the_advised_options_remove_those_hooks_and_no_others(box, app, options):
    trace, total = leave_out_the_advised(lambda words: box.record(words, app), f"-P. {options}")
    assert total == 0
    if "-t" not in options:
        assert {name.partition("(")[0] for name in trace.counts()} == {"main", "Grid::operator--"}


def test_a_library_is_named_with_its_function(box):
    library = box.compile("void work(void) {}", "-O0 -shared -fPIC", name="libwork.so")
    source = "void work(void); int main(void) { for (int i = 0; i < 900000; i++) work(); }"
    app = box.compile(source, f"-O0 {library}")
    _, by_name, advice = overhead_of(box.record("-P. -P.@libwork", app))
    assert list(by_name) == ["work"]
    assert shlex.split(advice) == ["-U", "work@libwork.so"]


def test_python_functions_are_advised_too(box):
    script = box.path / "run.py"
    script.write_text("def hot(): pass\ndef cold(): pass\nfor _ in range(200000): hot()\ncold()\n")
    trace, _ = leave_out_the_advised(
        lambda words: box.record(words, "/usr/bin/python3", script), ""
    )
    assert "cold" in trace.counts() and "hot" not in trace.counts()


def test_a_job_sums_its_ranks(box, app):
    job = record_job(box, 2, "-P. -t 1s --no-prune", app)
    total, by_name, advice = overhead_of(job)
    assert total == pytest.approx(4_800_000, rel=0.05)
    assert by_name["Grid::operator[]"] == pytest.approx(1_600_000, rel=0.25)
    assert advice.count("operator[]") == 1
