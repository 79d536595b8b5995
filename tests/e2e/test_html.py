"""`dump --html`, in Chromium."""

import json
import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from html_page import data_of
from kernel_rows import PREEMPTION, SLEEP
from support import await_condition
from viewers import ODD_NAMES, PIC_STEPS, export, record_pic

MATCH_COLOUR = "#f58cf0"


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("viewed.c", "-O0 -pthread", name="<i>app&lt;")


@pytest.fixture(scope="module")
def plain(module_box, app):
    return module_box.record("-P. --no-libcall", app, "</script><b>")


@pytest.fixture(scope="module")
def pic(module_box):
    return record_pic(module_box)


def test_names_stay_text(page, plain):
    page.open(plain)
    assert page.browser.title == "<i>app&lt; · mixtrace"
    assert {row[0]: int(row[4]) for row in page.rows("#functions")} == plain.all_counts()
    assert set(ODD_NAMES) <= set(page.frames())
    await_condition(lambda: ODD_NAMES[0] in page.each("#flame g", "it.textContent"), "its label")
    page.point_at(f'#flame g[name="{ODD_NAMES[0]}"] rect').perform()
    assert page.text("#tip").splitlines()[0] == ODD_NAMES[0]
    assert ODD_NAMES[0] in page.each("#facts", "it.textContent")[0]
    assert page.each("script", "1") == [1, 1, 1]
    assert page.text("nav a").split("\n") == ["Summary", "Flame graph", "Timeline", "Functions"]


def test_search_marks_frames_and_narrows_the_table(page, plain):
    page.open(plain)
    page.find("body").send_keys("/")
    page.browser.switch_to.active_element.send_keys("</SCRIPT")
    marked = f'#flame rect[fill="{MATCH_COLOUR}"]'
    assert page.each(marked, "it.parentNode.getAttribute('name')") == [ODD_NAMES[0]]
    assert [row[0] for row in page.rows("#functions")] == [ODD_NAMES[0]]
    share = re.fullmatch(r"1 function, ([\d.]+)% of the time", page.text("#matches"))
    assert float(share[1]) == pytest.approx(100 * page.frames()[ODD_NAMES[0]], abs=0.1)
    page.find("#search").send_keys(Keys.ESCAPE)
    assert page.each(marked, "1") == []
    assert len(page.rows("#functions")) == len(plain.all_counts())


def test_the_flame_graph_zooms(page, plain):
    page.open(plain)
    before = page.frames()
    page.click(f'#flame g[name="{ODD_NAMES[0]}"] rect')
    zoomed = page.frames()
    assert set(zoomed) - {SLEEP, PREEMPTION} == {"all", "main", ODD_NAMES[0], "spin"}
    assert zoomed[ODD_NAMES[0]] == 1 > before[ODD_NAMES[0]]
    page.click("#flame-reset")
    assert page.frames() == before


def test_the_timeline_zooms(page, plain):
    page.open(plain, "-N spin")
    whole = page.time_in_view()
    page.click("#timeline-in")
    await_condition(lambda: page.time_in_view() != whole, "the zoom")
    page.click("#timeline-reset")
    await_condition(lambda: page.time_in_view() == whole, "the reset")

    data = data_of(page.file)
    size, labels, second_level = page.find("canvas").size, 190, 69  # In pixels.
    slices = data["timeline"]["lanes"][0]["slices"]
    odd = (row for row in slices if data["names"][row["name"]]["text"] in ODD_NAMES)
    call = min(odd, key=lambda row: row["time"])  # So at most half of the run.
    start, time, name = call["start"], call["time"], call["name"]
    x = labels + (size["width"] - labels) * (start + time / 2) / data["timeline"]["duration"]
    offset = x - size["width"] / 2, second_level - size["height"] / 2
    page.point_at("canvas").move_by_offset(*map(round, offset)).click().perform()
    assert page.text("#tip").splitlines()[0] == data["names"][name]["text"]
    await_condition(lambda: page.time_in_view() != whole, "the zoom to a call")


def test_the_table_sorts(page, plain):
    page.open(plain)
    page.click("#functions th:nth-child(5) button")
    names = [row[0] for row in page.rows("#functions")]
    counts = plain.all_counts()
    assert [counts[name] for name in names] == sorted(counts.values(), reverse=True)
    assert next(name for name in names if name not in (SLEEP, PREEMPTION)) == "spin"
    page.click("#functions th:nth-child(1) button")
    assert [row[0] for row in page.rows("#functions")] == sorted(plain.all_counts())
    page.click("#functions th:nth-child(1) button")
    assert [row[0] for row in page.rows("#functions")] == sorted(plain.all_counts(), reverse=True)


def test_a_job_has_imbalance_waits_and_messages(page, pic):
    page.open(pic)
    assert f"{pic.counts().total():,}\ncalls" in page.text("#tiles")
    assert page.text("#rank-bars > span") == "rank 0\nrank 1"
    assert page.rows("#imbalance")

    waits = json.loads(pic.view("report", "--waits --format=json").stdout)
    longest = max(waits, key=lambda row: row["wait_ns"])
    assert page.rows("#waits")[0][:5] == [
        str(longest["rank"]),
        f"{longest['function']} in {longest['caller']}",
        longest["kind"].replace("_", " "),
        str(longest["cause_rank"]),
        longest["cause_function"],
    ]

    Select(page.find("#matrix-choice")).select_by_value("count")
    assert page.each("#matrix div", "it.innerText") == ["", *[str(8 * PIC_STEPS)] * 2, ""]
    Select(page.find("#flame-choice")).select_by_visible_text("rank 1")
    assert page.frames()["rank 1"] == 1
    whole, *ranks = (flame["total"] for flame in data_of(page.file)["flames"])
    assert len(ranks) == 2 and sum(ranks) == whole


def test_the_strips_of_the_timeline_add_up_to_the_flame_graph(pic):
    data = data_of(export(pic, "--html", "pic.html")[0])
    times = [kind["time"] for lane in data["timeline"]["lanes"] for kind in lane["kinds"]]
    assert sum(times) == data["flames"][0]["total"]
    assert len(data["timeline"]["arrows"]["rows"]) == 2 * 8 * PIC_STEPS


def test_filters_and_rank_apply_and_the_page_says_so(page, pic):
    options = "--rank 1 -t 100us -N MPI_Init"
    page.open(pic, options)
    assert f"{pic.counts(options).total():,}\ncalls" in page.text("#tiles")
    assert "alls shorter than 100 us were left out" in page.text("#caveats")
    assert "ilters leave out some" in page.text("#caveats")
    assert "Imbalance" not in page.text("nav")


def test_a_crash_is_on_the_page(page, box, app):
    page.open(box.record("-P.", app, "crash"))
    assert re.search(r"Segmentation fault.*crash", page.text("#caveats"), re.S)


def test_a_page_without_calls_says_so(page, plain):
    page.open(plain, "-t 1000s")
    assert page.text("#flame-folded") == "There are no calls to show."


def test_a_trace_that_is_large_in_every_way_is_folded(page, box):
    count = 4000
    source = "#include <pthread.h>\n"
    for number in range(count):
        source += f'void f{number}(void) __asm__("\\"f{number}{"<" * 400}\\"");\n'
        source += f"void f{number}(void) {{}}\n"
    source += f"""
        void right(int n);
        void left(int n) {{ if (n) left(n - 1), right(n - 1); }}
        void right(int n) {{ if (n) left(n - 1), right(n - 1); }}
        void deep(int n) {{ if (n) deep(n - 1); }}
        void* thread(void* unused) {{ return unused; }}
        int main(void) {{
          {" ".join(f"f{number}();" for number in range(count))}
          left(16);
          deep(900);
          pthread_t id;
          for (int i = 0; i < 600; i++) pthread_create(&id, 0, thread, 0), pthread_join(id, 0);
        }}"""
    trace = box.record("-P. --no-libcall", box.compile(source, "-O0 -pthread"))
    page.open(trace)
    assert page.file.stat().st_size < 7_500_000
    assert f"{trace.counts().total():,}\ncalls" in page.text("#tiles")
    (flame,) = data_of(page.file)["flames"]
    assert (
        sum(row["value" if row["name"] < 0 else "self"] for row in flame["rows"]) == flame["total"]
    )
    page.open(trace, "--no-sched")  # A pre-emption would add a path, and something to draw.
    assert re.match(r"Folded: [\d,]+ of 135,974 call paths", page.text("#flame-folded"))
    for said in "Too short to draw", "838 calls below 64 levels", "512 of 601 threads":
        assert said in page.text("#timeline-folded")
    assert "Left out of this page" in page.text("#functions .folded")


def test_memory_has_tables_a_flame_graph_and_the_live_heap(page, box):
    source = """
        #include <stdlib.h>
        void* volatile last;
        void small(void) { last = malloc(1 << 20); }
        void large(void) { free(last = malloc(3 << 20)); }
        int main(void) { small(); large(); }"""
    page.open(box.record("-P. --track=mem", box.compile(source)))
    assert [row[-1] for row in page.rows("#topic-mem")[:2]] == ["large", "small"]
    Select(page.find("#flame-choice")).select_by_visible_text("allocated bytes")
    assert page.frames() == {"allocated bytes": 1, "main": 1, "large": 0.75, "small": 0.25}
    page.point_at('#flame g[name="large"] rect').perform()
    assert "MB, 75" in page.text("#tip")
    assert "1 allocation" in page.text("#tip")
    (heap,) = data_of(page.file)["topicLanes"]["rows"]
    assert heap["label"] == "live heap"
    assert max(row.get("peak", row["latest"]) for row in heap["bins"]) == 4 << 20
