"""A topic's tables and tracks in the TUI, the HTML page and Perfetto, with regions as the topic."""

import re

import pytest

from annotated import INCLUDE, MANY, ODD, build_annotated, by_name, line_of
from html_page import data_of
from support import await_condition
from viewers import export, query_perfetto, record_job

ALL = 'REGION("all")'


@pytest.fixture(scope="module")
def app(module_box):
    return build_annotated(module_box)


@pytest.fixture(scope="module")
def everything(module_box, app):
    return module_box.record("-P. -t 1ms", app, "everything")


@pytest.fixture(scope="module")
def job(module_box, app):
    return record_job(module_box, 2, "-P. -t 1ms", app, "steps")


def test_perfetto_has_overlapping_intervals_marks_and_counters(everything):
    file, _ = export(everything, "--perfetto", "everything.pftrace")
    slices, residuals, items, source = query_perfetto(
        everything.box,
        file,
        "select json_array(name, ts, dur) from slice where category = 'regions'",
        """select json_quote(value) from counter join counter_track t on t.id = track_id
           where name = 'residual' order by ts""",
        """select json_quote(value) from counter join counter_track t on t.id = track_id
           where name = 'items' order by ts desc limit 1""",
        "select json_quote(extract_arg(arg_set_id, 'debug.source')) from slice where name = 'read'",
    )
    spans = {name: (start, start + time) for name, start, time in slices}
    assert spans["read"][0] < spans["compute"][0] < spans["read"][1] < spans["compute"][1]
    assert spans["halfway"][0] == spans["halfway"][1]
    for name in "all", "read", "compute":
        assert spans[name][1] - spans[name][0] == by_name(everything)[name]["total_ns"]
    assert (residuals[0], residuals[-1], items) == (1e-9, 0.125, [2 * MANY - 2.5])
    line = line_of('BEGIN("read")')
    assert source[0].endswith(f"annotated.c:{line}")


def test_perfetto_gives_each_rank_its_steps(job):
    file, _ = export(job, "--perfetto", "job.pftrace")
    (steps,) = query_perfetto(
        job.box,
        file,
        """select json_array(p.name, extract_arg(s.arg_set_id, 'debug.step')) from slice s
           join process_track k on k.id = s.track_id join process p using (upid)
           where s.name = 'time step' order by p.name, ts""",
    )
    assert steps == [[f"rank {rank}: app", step] for rank in (0, 1) for step in range(-1, 7)]


def test_the_page_has_the_tables_and_draws_the_tracks(page, everything):
    def names_in_view():
        return page.each("#topic-regions .table:not([hidden]) tbody tr", "it.cells[0].textContent")

    page.open(everything)
    assert "Regions" in page.text("nav a").split("\n")
    assert "ilters leave out" not in page.text("#caveats")
    assert names_in_view() == list(by_name(everything))
    assert ODD in names_in_view()
    page.click("#topic-regions [role=tab]:nth-child(2)")
    assert names_in_view() == ["items", "residual"]

    # Without the calls, the first row of regions lies below the axis and the strip.
    with_calls = page.find("canvas").size["height"]
    page.click("#timeline-calls")
    await_condition(lambda: page.find("canvas").size["height"] < with_calls, "the calls to go")
    page.point_at("canvas").move_by_offset(
        400, 56 - page.find("canvas").size["height"] // 2
    ).perform()
    tip = page.text("#tip").split("\n")
    assert (tip[0], tip[-1].split("/")[-1]) == ("all", f"annotated.c:{line_of(ALL)}")


def test_the_page_leads_from_the_slowest_step_to_the_timeline(page, job):
    page.open(job)
    assert "Slowest step: time step 6" in page.text("#findings")
    heights = page.each(".steps i", "it.style.height")
    assert (len(heights), heights[-1]) == (8, "100%")
    whole = page.time_in_view()
    page.click(".steps > div > :nth-child(3)")
    await_condition(lambda: page.time_in_view() != whole, "the zoom")


def test_the_page_draws_the_regions_of_threads_without_calls(page, box, app):
    page.open(box.record("--no-libcall", app, "unbalanced"))
    assert 'region "never begun"' in page.text("#topic-regions .warning")
    (lane,) = data_of(page.file)["topicLanes"]["rows"]
    assert {"leaky", "sound"} <= {mark["text"] for mark in lane["marks"]}


def test_too_many_marks_are_thinned_out_evenly(box):
    source = """
        #include "mixtrace.h"
        int main(void) {
          for (int i = 0; i < 12000; i++) MIXTRACE_MARK("often");
          MIXTRACE_MARK("late and rare");
        }"""
    file, _ = export(box.record("", box.compile(source, INCLUDE)), "--html", "page.html")
    lanes = data_of(file)["topicLanes"]
    names = [mark["text"] for mark in lanes["rows"][0]["marks"]]
    assert set(names) == {"often", "late and rare"}
    assert len(names) == 12001 - lanes["undrawn"] <= 5000


def test_a_window_too_narrow_for_the_timeline_does_not_hang(page, job):
    page.open(job)
    page.each("#timeline-view", "it.style.width = '50px'")
    page.browser.execute_script("dispatchEvent(new Event('resize'))")
    await_condition(lambda: page.find("canvas").size["width"] < 300, "the timeline to shrink")


def test_the_tui_shows_each_table_for_the_job_and_for_a_rank(tmux, job):
    tmux.resize(120, 24)
    tmux.mixtrace(f"tui -d {job.directory}")
    tmux.await_text("1 Regions")
    tmux.press("1")
    tmux.await_text("Regions and marks", "time step", " 16 ", "annotated.c")
    tmux.press("Enter")
    tmux.await_text("This row:", "Count: 16", "tests/programs/annotated.c")
    tmux.press("Space", "Tab")
    tmux.await_text("Regions: Steps", "SLOW PART", "solve")
    tmux.press("K", "Down", "Enter")
    tmux.await_text("Regions: Steps", "rank 0", without="Choose a rank")
    count = int(re.search(r"/(\d+): Tab", tmux.screen())[1])
    tmux.press(*["Tab"] * (count - 1))
    tmux.await_text("Regions and marks", "rank 0", " 8 ", without=" 16 ")
    tmux.press("2")
    tmux.await_text("--track=mem")
    tmux.press("q")
    tmux.await_text("status=0")
