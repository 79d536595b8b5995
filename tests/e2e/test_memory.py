"""`record --track=mem`, and every view of it."""

import csv
import json
import re
import signal

import pytest

from bench.environment import MIXTRACE, SOURCE, WORKLOADS
from bench.measure import size_of
from support import Trace
from viewers import export, query_perfetto, record_job

KEYS = ("allocations", "bytes", "peak_bytes", "leaked_bytes")
PIECE, MB = 1 << 16, 1 << 20
FAMILY = {
    "with_malloc": (10, 1000, 100, 0),
    "with_tiny_blocks": (100, 300, 300, 0),
    "with_calloc": (1, 2100, 2100, 0),
    "with_realloc": (2, 5_000_010, 5_000_000, 0),
    "with_alignment": (4, 1546, 1546, 0),
    "with_new": (4, 1112, 1000, 0),
    "with_strdup": (1, 10, 10, 0),
    "with_containers": (3, 1048, 1048, 0),
    "with_mmap": (1, 8 * PIECE, 8 * PIECE, 3 * PIECE),
    "with_mremap": (2, 5 * PIECE, 4 * PIECE, 0),
    "leaking": (2, MB + 11, MB + 11, MB + 11),
    "shared_helper": (2, 800, 500, 0),
}
FILTER_WEIGHTS = "pic::core::filter_weights"
# The other settings of pic do not change what filter_weights allocates.
LIGHT_PIC = ["particles_per_cell=2", "probes=4", "modes=0", "stall_calls=0"]


def rows(trace, options=""):
    return json.loads(trace.view("report", f"--mem --format=json {options}").stdout)


def table(trace, by="function", options=""):
    return {row[by]: tuple(row[key] for key in KEYS) for row in rows(trace, f"--by {by} {options}")}


def part(whole, wanted):
    return {name: whole.get(name) for name in wanted}


@pytest.fixture(scope="module")
def apps(module_box):
    flags = "-g -w -pthread -ldl"
    return {
        level: module_box.compile("allocations.cpp", f"{level} {flags}", name=f"app{level}")
        for level in ("-O0", "-O2")
    }


@pytest.fixture(scope="module")
def family(module_box, apps):
    return module_box.transparent("-P. --track=mem", apps["-O0"], "family", data="family.data")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    "options",
    ["", "--no-libcall", "-P.", "-P. -t 1ms", "-P. -e", "-P. -D 2 -N with_new", "-P. -F leaking"],
)
def test_each_block_is_charged_once_to_who_asked_whatever_is_traced(box, apps, level, options):
    trace = box.transparent(f"--track=mem {options}", apps[level], "family")
    assert part(table(trace), FAMILY) == FAMILY
    paths = table(trace, "path")
    assert paths["main > family > first_user > shared_helper"] == (1, 300, 300, 0)
    assert paths["main > family > second_user > shared_helper"] == (1, 500, 500, 0)
    assert paths["main > family > with_containers"] == FAMILY["with_containers"]


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_other_allocators_give_the_same_figures(box, apps, library):
    env = {"LD_PRELOAD": library}
    preloaded = box.transparent("-P. -t 1ms --track=mem", apps["-O2"], "family", env=env)
    assert "cannot be" not in preloaded.run.stderr  # Neither preloaded nor patched.
    assert part(table(preloaded), FAMILY) == FAMILY


@pytest.mark.parametrize("flags", ["-pg", "-finstrument-functions", "-l:libjemalloc.so.2"])
def test_other_builds(box, flags):
    source = """
        #include <stdlib.h>
        void* volatile last;
        void inner(void) { last = malloc(123); }
        void outer(void) { inner(); free(last); inner(); }
        int main(void) { outer(); }"""
    trace = box.transparent("--track=mem", box.compile(source, f"-O0 {flags}"))
    assert table(trace, "path")["main > outer > inner"] == (2, 246, 123, 123)


def test_an_allocator_of_the_programs_own(box):
    app = box.compile(SOURCE / "tests/cases/own-malloc/main.c", "-O0 -pthread -ldl")
    traced, plain = (
        table(box.transparent(f"--track=mem {options}", app)) for options in ("-P.", "--no-libcall")
    )
    assert traced == plain
    assert traced
    assert "malloc" not in traced


def test_all_tables_add_up_to_the_same(family):
    totals = {
        by: [sum(row[key] for row in rows(family, f"--by {by}")) for key in (*KEYS[:2], KEYS[3])]
        for by in ("function", "path", "rank")
    }
    assert totals["function"] == totals["path"] == totals["rank"]
    as_csv = csv.DictReader(family.view("report", "--mem --format=csv").stdout.splitlines())
    assert {row["function"]: tuple(int(row[k]) for k in KEYS) for row in as_csv} == table(family)
    assert re.search(
        r"2 +4\.8 MB +4\.8 MB +0 B +with_realloc", family.view("report", "--mem").stdout
    )


def test_record_says_where_to_look(family):
    assert "family.data`, also with --mem," in family.run.stderr


def test_filters_choose_among_call_paths(family):
    assert table(family, options="-F first_user") == {"shared_helper": (1, 300, 300, 0)}
    assert table(family, options="-N first_user")["shared_helper"] == (1, 500, 500, 0)
    assert "upper bound" in family.view("report", "--mem -F first_user").stderr


def test_graphs_weigh_by_bytes(family):
    lines = family.view("dump", "--flame-graph --mem").stdout.splitlines()
    folded = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
    assert folded == {
        path.replace(" > ", ";"): use[1] for path, use in table(family, "path").items()
    }
    graph = family.view("graph", "--mem -f +self second_user").stdout
    assert "hit 1, 500 B" in graph
    assert graph.split("GRAPH ==========\n")[1].rstrip().splitlines() == [
        "# TOTAL BYTES   SELF BYTES   FUNCTION",
        "        500 B          0 B : (1) second_user",
        "        500 B        500 B : (1) shared_helper",
    ]
    heaviest = re.findall(r"\+-\(\d+\) (\w+)", family.view("graph", "--mem family").stdout)
    assert heaviest[:3] == ["with_realloc", "leaking", "with_mmap"]


def test_frees_on_other_threads(box, apps):
    trace = box.transparent("-P. -t 1ms --track=mem", apps["-O2"], "threads")
    assert table(trace)["produce"] == (60_000, 60_000 * 48, 20_000 * 48, 0)
    tids = re.findall(r"\[ *(\d+)\]", trace.view("info", "--task").stdout)
    counts = {table(trace, options=f"--tid {tid}").get("produce", (0,))[0] for tid in tids[:4]}
    assert counts <= {0, 5000}
    assert 5000 in counts


def test_a_fork_child_answers_for_its_own_blocks_alone(box, apps):
    trace = box.transparent("-P. --track=mem", apps["-O0"], "forks")
    expected = {
        "main > forks > parent_keeps": (1, 1000, 1000, 1000),
        "main > forks > parent_frees": (2, 4000, 2000, 0),
        "main > forks > child_leaks": (1, 77, 77, 77),
    }
    assert part(table(trace, "path"), expected) == expected


@pytest.fixture(scope="module")
def classy(module_box):
    flags = f"-O0 -pthread -I{SOURCE / 'include'}"
    return module_box.compile("memory_classes.c", flags, name="classy")


def classes(trace, options=""):
    found = rows(trace, f"--by class {options}")
    return {row["class"]: (*(row[key] for key in KEYS), row["total_bytes"]) for row in found}


@pytest.mark.parametrize("options", ["", "-P. -t 1s"])
def test_classes_nest_and_each_thread_has_its_own(box, classy, options):
    trace = box.transparent(f"--track=mem {options}", classy)
    found = classes(trace)
    for_thread = found.pop("communicator/thread")[1]  # The C library's, for pthread_create.
    assert found == {
        "communicator": (2, 1020, 1000, 20, 1220 + for_thread),
        "communicator/group": (2, 200, 200, 200, 200),
        "group": (1, 100, 100, 100, 100),
    }
    assert table(trace)["other_thread"] == (1, 5, 5, 5)
    assert "WARN" not in trace.view("report", "--mem").stderr


def test_unbalanced_classes_are_a_warning_and_a_fork_child_stays_in_its_class(box, classy):
    name = '<b>"odd",\033[31m'
    trace = box.transparent("--track=mem", classy, name)
    (odd,) = (use for key, use in classes(trace).items() if key.startswith('<b>"odd",'))
    assert odd == (1, 7, 7, 7, 7)
    report = trace.view("report", "--mem")
    assert "\033" not in report.stdout
    assert "1 end of a memory class found none open" in report.stderr
    assert "9 uses of a memory class counted as the class around it" in report.stderr


def test_classes_by_rank(box, classy):
    trace = record_job(box, 2, "--track=mem", classy)
    found = [row for row in rows(trace, "--by class") if row["class"] == "communicator/group"]
    assert [(row["rank"], row["bytes"]) for row in found] == [(0, 200), (1, 200)]
    assert classes(trace, "--rank 1")["group"] == (1, 100, 100, 100, 100)


def test_classes_in_python(box):
    (box.path / "job.py").write_text(
        "import mixtrace\n"
        "with mixtrace.memory_class('cache'), mixtrace.memory_class('rows'):\n"
        "    kept = bytearray(3_000_000)\n"
        "other = bytearray(5_000_000)\n"
    )
    env = {"PYTHONPATH": str(SOURCE / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    trace = box.transparent("-t 1s --track=mem", "/usr/bin/python3", "job.py", env=env)
    assert 3_000_000 < classes(trace)["cache/rows"][1] <= classes(trace)["cache"][4] < 5_000_000


def test_a_trace_does_not_grow_with_small_allocations(box, apps):
    sizes = []
    for count in 1000, 2_000_000:
        trace = box.record(
            "-P. -t 1s --track=mem", apps["-O2"], "churn", count, data=f"{count}.data"
        )
        assert table(trace)["churn"] == (count, 24 * count, 24, 0)
        sizes.append(size_of(trace.directory))
    assert sizes[1] < sizes[0] + 20_000


def test_calls_beyond_the_deepest_frame_still_find_their_function(box, apps):
    trace = box.transparent("-P. --max-stack 10 --track=mem", apps["-O0"], "deep")
    path = " > ".join(["main", *["descend"] * 101, "with_calloc"])
    assert table(trace, "path")[path] == FAMILY["with_calloc"]


def test_a_library_that_takes_the_place_of_a_closed_one(box, apps):
    source = """
        #include <stdlib.h>
        void* volatile last;
        void NAME(void) { last = malloc(SIZE); }
        void start(void) { NAME(); }"""
    plugins = [
        box.compile(source, f"-shared -fPIC -DNAME={name} -DSIZE={size}", name=f"{name}.so")
        for name, size in (("one", 10), ("two", 20))
    ]
    paths = table(box.transparent("-P. --track=mem", apps["-O2"], "plugins", *plugins), "path")
    assert paths["main > run_plugin > start > one"] == (1, 10, 10, 10)
    assert paths["main > run_plugin > start > two"] == (1, 20, 20, 20)


def test_python_frames_are_on_the_path(box):
    script = box.path / "job.py"
    script.write_text(
        "import numpy\n"
        "def grow():\n    return bytearray(3_000_000)\n"
        "def compute():\n    return numpy.ones(1_000_000)\n"
        "def step():\n    grow()\n    grow()\n    compute()\n"
        "step()\n"
    )
    trace = box.record("-t 1s --track=mem", "/usr/bin/python3", script)
    assert "WARN" not in trace.run.ok().stderr
    paths = {path.partition("step > ")[2]: use for path, use in table(trace, "path").items()}
    assert paths["grow"] == (2, 6_000_002, 3_000_001, 0)
    assert 8_000_000 <= paths["compute"][2] < 8_010_000


def test_fortran(box):
    source = box.path / "fields.f90"
    source.write_text(
        "subroutine make_field(n)\nreal(8), allocatable :: field(:)\nallocate(field(n))\nend\n"
        "program fields\ncall make_field(500)\nend\n"
    )
    box.run("gfortran", source, "-o", "fields").ok()
    assert table(box.transparent("--track=mem", "./fields"))["make_field"] == (1, 4000, 4000, 0)


def test_a_full_ledger_keeps_the_totals_and_says_what_it_lacks(box):
    source = """
        #include <stdlib.h>
        void* volatile last;
        void left(int depth), right(int depth);
        #define BRANCH { free(last = malloc(10)); if (depth) left(depth - 1), right(depth - 1); }
        void left(int depth) BRANCH
        void right(int depth) BRANCH
        int main(void) { left(13); }"""
    record = [MIXTRACE, "record", "-d", "full.data", "-P.", "-t", "1s", "--track=mem"]
    run = box.run("prlimit", "--fsize=1000000", *record, box.compile(source)).ok()
    assert "too many different call paths" in run.stderr
    assert table(Trace(box, box.path / "full.data", run), "rank") == {None: (16383, 163830, 10, 0)}


def test_ranks_that_were_recorded_apart_merge(box, apps):
    for rank, scenario in enumerate(["family", "forks"]):
        env = {
            "SLURM_PROCID": str(rank),
            "SLURM_NTASKS": "2",
            "SLURM_JOB_ID": "1",
            "SLURM_STEP_ID": "0",
        }
        box.record("--track=mem", apps["-O2"], scenario, data=f"part{rank}", env=env).run.ok()
    run = box.mixtrace("merge", "-d", "merged", "part0", "part1").ok()
    merged = Trace(box, box.path / "merged", run)
    assert part(table(merged, options="--rank 0"), FAMILY) == FAMILY
    assert table(merged, options="--rank 1")["child_leaks"] == (1, 77, 77, 77)


def test_a_killed_program_keeps_its_totals_and_its_heap_over_time(box, apps):
    trace = box.record("-P. -t 1ms --track=mem", apps["-O2"], "killed")
    assert trace.run.status == 128 + signal.SIGKILL
    assert table(trace)["spike_and_stay"] == (2, 72 * MB, 64 * MB, 8 * MB)
    (samples,) = query_perfetto(
        box,
        export(trace, "--perfetto", "heap.pftrace")[0],
        """select json_quote(cast(value as int)) from counter c join process_counter_track t
           on c.track_id = t.id where name = 'live heap' order by ts, c.id""",
    )
    assert max(samples) // MB == 64
    assert samples[-1] == table(trace, "rank")[None][3]
    assert samples[-1] // MB == 8


def test_the_tui_has_the_tables(family, tmux):
    tmux.mixtrace(f"tui -d {family.directory}")
    tmux.await_text("TOTAL TIME")
    tmux.press("2")
    tmux.await_text("with_realloc", "4.8 MB")


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("time_filter", ["", "-t 1ms"])
def test_pic(box, ranks, time_filter):
    options, command = f"-P. --track=mem {time_filter}", [WORKLOADS / "pic-O2", *LIGHT_PIC]
    trace = record_job(box, 2, options, *command) if ranks == 2 else box.record(options, *command)
    assert "WARN" not in trace.run.ok().stderr
    count = 40 * 8 * (2048 + ranks * 11)  # As bench/pic/README.md has it: 658,880 on one rank.
    assert table(trace)[FILTER_WEIGHTS] == (count, 24 * count, 24, 0)
    paths = [row for row in rows(trace, "--by path") if row["function"] == FILTER_WEIGHTS]
    assert all(re.fullmatch(r"main > .*advance_level > .*binomial > \S+", r["path"]) for r in paths)
    assert sum(row["allocations"] for row in paths) == count
    if ranks == 2:
        assert set(table(trace, "rank")) == {0, 1}
        shares = [table(trace, options=f"--rank {rank}")[FILTER_WEIGHTS][0] for rank in (0, 1)]
        assert shares == [count // 2] * 2


def test_wrong_use_is_explained(box, apps, family):
    untracked = box.record("-P.", apps["-O2"], "family")
    assert "record with --track=mem" in untracked.view("report", "--mem").stderr
    for command, message in (
        (["graph", "--mem", "-d", untracked.directory], "record with --track=mem"),
        (["dump", "--mem", "-d", family.directory], "add --flame-graph"),
        (["record", "--track=men", apps["-O2"]], "mem"),
        (["record", "--track=", apps["-O2"]], "--track"),
    ):
        run = box.mixtrace(*command)
        assert run.status != 0
        assert message in run.stderr


@pytest.mark.parametrize("build", ["g++ -O0", "g++ -O2", "clang++ -O2"])
def test_inlined_functions_are_charged_and_are_on_paths(box, build):
    compiler, level = build.split()
    app = box.compile("inlined_askers.cpp", f"{level} -g", compiler=compiler)
    expected = {
        "main > step > direct": 100,
        "main > step > pooled": 200,
        "main > step > grow": 300,
        "main > step > wrapper > relay > apart > innermost": 400,
    }
    for options in "", "-P.", "-P. -t 1ms", "-P. -t 1ms --no-samples", "-P. -e":
        trace = box.transparent(f"--track=mem,io {options}", app)
        paths = {row["path"]: row["bytes"] for row in rows(trace, "--by path")}
        assert part(paths, expected) == expected, options
        assert table(trace)["grow"][:2] == (1, 300)
        assert "main > step > save > write" in trace.view("report", "--io --by path").stdout
