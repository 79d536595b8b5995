"""`dump` in each format, -o, and HTML output."""

import html
import json
import re
import shutil
import stat
from collections import Counter

import pytest

from bench.environment import SOURCE
from kernel_rows import is_scheduler_event, without_scheduler_frames
from support import Trace

SAMPLES = SOURCE / "tests" / "samples"
UFTRACE = "/usr/bin/uftrace"
ODD_NAME = '<b>&;x"y#%%`'


def sample(box, name, *words):
    return box.mixtrace(words[0], "-d", SAMPLES / name / "trace", *words[1:]).ok().stdout


def peer(box, *words):
    return box.run(UFTRACE, words[0], "--no-pager", *words[1:], timeout=60).ok().stdout


def calls_only(replay):
    """Without the columns, whose width depends on the version."""
    return [line.split("| ", 1)[-1] for line in replay.splitlines()[1:]]


def assert_balanced(events):
    stacks = {}
    for event in events:
        stack = stacks.setdefault((event["pid"], event.get("tid")), [])
        if event["ph"] == "B":
            stack.append(event["name"])
        elif event["ph"] == "E":
            assert stack.pop() == event["name"]
    assert not any(stacks.values())


@pytest.fixture(scope="module")
def tree(module_box):
    app = module_box.compile("call_tree.c", "-O0 -g")
    trace = module_box.record("-P. --srcline --no-libcall --no-event", app)
    trace.run.ok()
    return trace


@pytest.fixture(scope="module")
def odd(module_box):
    app = module_box.compile("odd_text.c", "-O0", compiler="clang", name="o<d>d")
    trace = module_box.record("-P. --no-libcall -A ^<b@arg1/s", app, data="odd.data")
    trace.run.ok()
    return trace


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        *[(name, [], "dump.txt") for name in ("tree", "shapes", "spawn", "tally")],
        ("shapes", ["--format=chrome"], "chrome.txt"),
        ("shapes", ["--chrome"], "chrome.txt"),
        ("tree", ["--format=flame-graph"], "flame.txt"),
        ("tree", ["--flame-graph"], "flame.txt"),
        ("tree", ["--format=graphviz"], "graphviz.txt"),
        ("tree", ["--graphviz"], "graphviz.txt"),
    ],
)
def test_the_samples_are_reproduced(box, name, options, expected):
    def timeless(text):
        return re.sub(r'"recorded_time":".*"', "", text)

    wanted = (SAMPLES / name / expected).read_text()
    assert timeless(sample(box, name, "dump", *options)) == timeless(wanted)


def test_the_raw_dump_obeys_filters_but_not_durations_and_keeps_true_depths(box):
    rows = re.findall(
        r"\[(entry|exit )\] (\w+)\(\w+\) depth: (\d)",
        sample(box, "tree", "dump", "-F", "load", "-N", "atoi", "-t", "1ms", "-Z", "99"),
    )
    assert [" ".join(row) for row in rows] == [
        "entry load 1",
        "entry leaf 2",
        "exit  leaf 2",
        "exit  load 1",
    ]


def test_a_range_counts_from_where_elapsed_does(box):
    rows = re.findall(r": \[(.*)", sample(box, "tree", "dump", "-r", "282429us~282429.8us"))
    assert rows == ["entry] main(558dfc2292a4) depth: 0"]


def test_the_raw_dump_can_leave_out_values_events_and_threads(box):
    assert "args" not in sample(box, "shapes", "dump", "--no-args")
    assert "[event]" not in sample(box, "tree", "dump", "--no-event")
    events = re.findall(r"linux:[\w-]+", sample(box, "tree", "dump", "--no-sched"))
    assert events == ["linux:task-name", "linux:task-exit"]
    assert "pre-empted" not in sample(box, "tree", "dump", "--no-sched-preempt")
    one = sample(box, "shapes", "dump", "--tid", "11696")
    assert set(re.findall(r" (\d+): \[", one)) == {"11696"}


def test_a_verbose_raw_dump_shows_the_tasks_and_the_bytes_of_the_files(box):
    text = sample(box, "spawn", "dump", "-v")
    assert "2 tasks found\n399.306324632  session of task 11699: d57e6d15f578a696" in text
    part = text[text.index("reading 11699.dat") : text.index("reading 11701.dat")]
    shown = bytes.fromhex("".join(re.findall(r"^ <\w+>:(.*)", part, re.MULTILINE)))
    assert shown == (SAMPLES / "spawn" / "trace" / "11699.dat").read_bytes()


def test_the_raw_dump_of_our_own_format_has_the_same_layout(tree):
    text = tree.view("dump").stdout
    assert text.startswith("uftrace file header: magic         = 4674726163652100\n")
    entries = re.findall(r"^\d+\.\d{9} +\d+: \[entry\] (\w+)\([0-9a-f]+\) depth: (\d)$", text, re.M)
    assert " ".join(name + depth for name, depth in entries) == "main0 load1 leaf2 work1 nap2 leaf2"


@pytest.mark.parametrize(
    ("name", "options"), [("spawn", []), ("tree", []), ("tree", ["-r", "398.724724~398.726875"])]
)
def test_chrome_closes_every_call_that_it_opens(box, name, options):
    events = json.loads(sample(box, name, "dump", "--chrome", *options))["traceEvents"]
    assert "main" in {event["name"] for event in events}
    assert_balanced(events)


def test_chrome_has_source_lines_only_on_request(tree):
    def main(options):
        events = json.loads(tree.view("dump", "--chrome " + options).stdout)["traceEvents"]
        return next(event for event in events if event["name"] == "main")

    assert "args" not in main("")
    assert main("--srcline")["args"]["srcline"].endswith("call_tree.c:16")


def test_the_sample_time_sets_the_counts_of_a_flame_graph(box):
    text = sample(box, "tree", "dump", "--flame-graph", "--sample-time", "1ms")
    assert text == "main;work;nap;usleep;linux:schedule 2\n"


@pytest.fixture(scope="module")
def theirs(module_box):
    app = module_box.compile(SAMPLES / "shapes" / "shapes.cpp", "-O0 -pg -pthread", name="shapes")
    module_box.run(UFTRACE, "record", "-d", "theirs.data", "--no-sched", app, timeout=60).ok()
    return module_box.path / "theirs.data"


@pytest.mark.parametrize(
    "command",
    [
        "dump -F worker -D 2",
        "dump --flame-graph --sample-time 10ns -D 2",
        "dump --flame-graph --sample-time 10ns -N geo::tag -H worker",
        "dump --graphviz -C geo::twice",
        "dump --chrome --no-libcall",
        "info --task",
        "info --symbols",
        "report --task -s tid",
        "report --task -f func,self -s name,total",
        "graph --task -f all",
    ],
)
def test_a_recording_of_uftrace_looks_as_it_does_there(box, theirs, command):
    def without_widths(text):
        return re.sub(r"([ =])\1+", r"\1", text)

    words = [*command.split(), "-d", theirs]
    assert without_widths(box.mixtrace(*words).ok().stdout) == without_widths(peer(box, *words))


def test_mermaid_numbers_its_nodes_in_order_of_creation(box):
    page = sample(box, "tree", "dump", "--mermaid", "-F", "load")
    assert re.search(r'^<div class="mermaid".*?\n(.*?)^</div>', page, re.M | re.S)[1] == (
        "flowchart TB\n"
        '  0_0["tree"] -->|1| 1_1["load"];\n'
        '  1_1["load"] -->|1| 2_2["atoi"];\n'
        '  1_1["load"] -->|1| 2_3["leaf"];\n'
    )


def test_a_format_of_another_command_is_refused(box):
    assert box.mixtrace("dump", "--format=html").status == 1
    assert box.mixtrace("replay", "--format=chrome").status == 1


def test_a_file_gets_the_output_and_survives_a_failure(box):
    target = box.path / "out put.txt"
    target.write_text("earlier")
    target.chmod(0o600)
    trace = SAMPLES / "tree" / "trace"
    assert box.mixtrace("report", "-d", trace, "-s", "nonsense", "-o", target).status == 255
    assert [file.read_text() for file in box.path.iterdir()] == ["earlier"]

    assert sample(box, "tree", "dump", "--graphviz", "-o", target) == ""
    assert target.read_text() == (SAMPLES / "tree" / "graphviz.txt").read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert sample(box, "tree", "dump", "--graphviz", "-o", "-") == target.read_text()
    for bad in ("/dev/full", "no/such/place"):
        result = box.mixtrace("dump", "-d", trace, "-o", bad)
        assert result.status == 1
        assert "cannot write" in result.stderr


@pytest.mark.parametrize("command", ["replay", "report", "graph"])
def test_html_is_the_text_with_colours_as_spans(box, command):
    start = "<html>\n<head></head>\n<body style='background-color:black;color:white;'>\n<pre>\n"
    end = "</pre>\n</body>\n</html>\n"
    text = (SAMPLES / "tree" / f"{command}.txt").read_text()
    assert sample(box, "tree", command, "--format=html", "--color=no") == start + text + end
    page = sample(box, "tree", command, "--format=html")
    assert "<span style='color:green'>ms</span>" in page
    assert page.count("<span") == page.count("</span>")
    assert re.sub(r"</?span[^>]*>", "", page) == start + text + end


@pytest.mark.parametrize("command", ["replay", "report", "graph", "graph --task"])
def test_foreign_text_is_no_markup_in_html(odd, command):
    word, _, options = command.partition(" ")
    page = odd.view(word, options + " --format=html").stdout
    assert set(re.findall(r"</?(\w+)", page)) <= {"html", "head", "body", "pre", "span"}
    assert page.count("</pre>") == 1
    assert ("o<d>d" if options else ODD_NAME) in html.unescape(page)


def test_foreign_text_stays_text_in_every_export(odd, box):
    events = json.loads(odd.view("dump", "--chrome").stdout)["traceEvents"]
    entry = next(event for event in events if event["name"] == ODD_NAME)
    assert entry["args"]["arguments"].startswith('("</pre><script>"\\')

    drawn = box.run("dot", "-Tjson0", stdin=odd.view("dump", "--graphviz").stdout).ok().stdout
    graph = json.loads(drawn)
    callees = [graph["objects"][edge["head"]]["name"] for edge in graph["edges"]]
    assert sum(not is_scheduler_event(name) for name in callees) == 3

    page = odd.view("dump", "--mermaid").stdout
    assert '["#lt;b#gt;#amp;;x#quot;y#35;#37;#37;#96;"]' in page
    assert "<d>" not in page

    stacks = odd.view("dump", "--flame-graph --sample-time 1ns").stdout
    assert max(stack.count(";") for stack in without_scheduler_frames(stacks)) == 1
    assert '"\'=SUM(A1,B1)"' in odd.view("report", "--format=csv").stdout


@pytest.mark.parametrize(
    "command", ["dump", "dump -v", "dump --chrome", "replay", "info", "info --symbols"]
)
def test_no_control_character_of_the_program_is_printed(odd, command):
    word, _, options = command.partition(" ")
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]", odd.view(word, options).stdout)


@pytest.mark.parametrize("name", ["tree", "shapes", "spawn", "tally"])
def test_uftrace_reads_the_export_of_each_sample(box, name):
    sample(box, name, "dump", "--uftrace", "out")
    expected = (SAMPLES / name / "replay.txt").read_text()
    assert box.mixtrace("replay", "-d", "out").ok().stdout == expected
    assert calls_only(peer(box, "replay", "-d", "out")) == calls_only(expected)


def test_uftrace_reads_the_export_of_our_own_format(tree, box):
    tree.view("dump", f"--uftrace {box.path}/out")
    for command in ("report", "graph"):
        assert peer(box, command, "-d", "out") == tree.view(command).stdout
    assert "call_tree.c:7" in peer(box, "report", "-d", "out", "--srcline")
    assert "exited with code: 0" in peer(box, "info", "-d", "out")


def test_uftrace_shows_the_values_and_events_that_we_recorded(box):
    source = """enum Kind { FLAT, ROUND = 4 }; struct Pt { int x, y; }; int table[9];
        double mix(const char* s, char c, float f, enum Kind k, struct Pt p, int* q) { return f; }
        void take(void* function) {}
        int main(void) { mix("lid", 'x', 0.5, ROUND, (struct Pt){1, 2}, table + 3); take(mix); }"""
    trace = box.record("-P. -a --no-event -T take@read=page-fault", box.compile(source, "-O0 -g"))
    trace.view("dump", "--uftrace out")
    ours = calls_only(trace.view("replay").stdout)
    assert """  mix("lid", 'x', 0.500000, ROUND, Pt{...}, &table) = 0.500000;""" in ours
    assert any("diff:page-fault (major=+0" in line for line in ours)
    assert calls_only(peer(box, "replay", "-d", "out")) == ours


PLUGIN = "int plug(int x) { return x + 1; }"
HOST = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>
jmp_buf place;
void leap(void) { longjmp(place, 1); }
void* worker(void* plug) { return (void*)(long)((int (*)(int))plug)(1); }
int again(void) { return 0; }
int main(int argc, char** argv) {
  if (argc > 1) return again();
  if (!setjmp(place)) leap();
  pthread_t thread;
  pthread_create(&thread, 0, worker, dlsym(dlopen("./libplug.so", RTLD_NOW), "plug"));
  pthread_join(thread, 0);
  if (fork() == 0) execl(argv[0], argv[0], "again", (char*)0);
  wait(0);
}
"""


@pytest.mark.parametrize(
    ("flags", "options"), [("", ""), ("-no-pie", ""), ("-fno-plt", ""), ("", "--no-libcall")]
)
def test_the_export_keeps_threads_jumps_plugins_and_children(box, flags, options):
    box.compile(PLUGIN, "-shared -fPIC -O0", name="libplug.so")
    app = box.compile(HOST, f"-O0 -pthread {flags}", name="my app")
    trace = box.record(f"-P. -P.@libplug {options}", app)
    trace.view("dump", "--uftrace out")

    def paths(recording):
        return Counter(tuple(call.stack()) for call in recording.calls())

    assert paths(trace)[("worker", "plug")] == paths(trace)[("main", "again")] == 1
    assert paths(Trace(box, box.path / "out", trace.run)) == paths(trace)
    box.tracer = UFTRACE
    assert paths(Trace(box, box.path / "out", trace.run)) == paths(trace)


def test_the_export_is_filtered_and_replaces_nothing_but_an_earlier_trace(box):
    shutil.copytree(SAMPLES / "tree" / "trace", box.path / "own.old")
    (box.path / "mine").mkdir()
    (box.path / "mine" / "notes").write_text("mine")
    for target in ("own.old", "./own.old/", "own", "own/", "mine"):
        assert box.mixtrace("dump", "-d", "own.old", "--uftrace", target).status == 255
    assert [file.name for file in (box.path / "mine").iterdir()] == ["notes"]

    for _ in range(3):
        box.mixtrace("dump", "-d", "own.old", "-F", "load", "--uftrace", "part").ok()
    assert Trace(box, box.path / "part", None).tree() == "load{atoi leaf}"
    assert (box.path / "part.old" / "info").exists()
