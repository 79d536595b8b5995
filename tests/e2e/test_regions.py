"""include/mixtrace.h, the Python package's annotations, and `report --regions`."""

import csv
import re

import pytest

from annotated import INCLUDE, MANY, ODD, build_annotated, by_name, counts, line_of, rows
from bench.environment import SOURCE
from pythons import on
from viewers import record_job

EVERYTHING = {"all": 1, "tiny": MANY + 1, "read": 1, "compute": 1, "halfway": 1, ODD: 1}
PACKAGE = {"PYTHONPATH": str(SOURCE / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
STRICT = "-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror"
ALL_MACROS = """
#include "mixtrace.h"
int main(int argc, char** argv) {
  char name[8] = "made";
  MIXTRACE_REGION("scoped");
  MIXTRACE_STEP(name, argc);
  MIXTRACE_MEMORY_CLASS("class");
  MIXTRACE_BEGIN(argv[0]); MIXTRACE_END(argv[0]);
  MIXTRACE_STEP_BEGIN("step", 1); MIXTRACE_STEP_END("step");
  if (argc > 0) MIXTRACE_MARK("mark"); else MIXTRACE_MARK("other");
  MIXTRACE_COUNTER("counter", argc); MIXTRACE_COUNTER_ADD("counter", 0.5);
  MIXTRACE_TRACING_OFF(); MIXTRACE_TRACING_ON();
  MIXTRACE_MEMORY_CLASS_BEGIN(name); MIXTRACE_MEMORY_CLASS_END();
  return MIXTRACE_IS_TRACED();
}
"""


@pytest.fixture(scope="module")
def app(module_box):
    return build_annotated(module_box)


@pytest.fixture(scope="module")
def everything(module_box, app):
    return module_box.transparent("-P.", app, "everything")


def paths_of(trace, name):
    return {row["path"]: row["count"] for row in rows(trace, "--by path") if row["name"] == name}


def size_of(trace):
    return sum(file.stat().st_size for file in trace.directory.glob("*.dat"))


def test_regions_overlap_accumulate_and_know_their_place(everything):
    found = by_name(everything)
    assert {name: row["count"] for name, row in found.items()} == EVERYTHING
    assert min(found["read"]["total_ns"], found["compute"]["total_ns"]) >= 4_000_000
    assert found["all"]["total_ns"] > found["read"]["total_ns"] + found["tiny"]["total_ns"]
    assert [found[name]["kind"] for name in ("tiny", "halfway")] == ["region", "mark"]
    assert found["tiny"]["file"].endswith("annotated.c")
    assert found["tiny"]["line"] == line_of('"tiny"')
    assert everything.view("report", "--regions").stderr == ""


@pytest.mark.parametrize("options", ["-P.", "-P. -t 1ms", "-P. -t 1ms -N second_caller", ""])
def test_counts_paths_and_counters_are_exact_whatever_is_traced(box, app, options):
    trace = box.transparent(options, app, "everything")
    assert "nothing was" not in trace.run.stderr
    assert counts(trace) == EVERYTHING
    assert paths_of(trace, "tiny") == {
        "main > everything > first_caller > tiny": 1,
        "main > everything > second_caller > tiny": MANY,
    }
    counters = {
        row["name"]: [row[key] for key in ("count", "last", "min", "max")]
        for row in rows(trace, "--by counter")
    }
    assert counters == {
        "items": [MANY, 2 * MANY - 2.5, 2, 2 * MANY - 2],
        "residual": [3, 0.125, -2.5, 0.125],
    }
    if "-t" in options:
        assert size_of(trace) < MANY


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_path_ends_in_the_function_with_the_region_and_not_in_our_header(box, level):
    source = """
        #include "mixtrace.h"
        __attribute__((noipa)) void work(void) { MIXTRACE_REGION("work"); }
        int main(void) { for (int i = 0; i < 300000; i++) work(); }
    """
    app = box.compile(source, f"{level} -g -I{SOURCE / 'include'}")
    assert paths_of(box.transparent("-P. -t 1ms", app), "work") == {"main > work": 300000}


def test_a_path_has_the_functions_whose_hooks_rest(box):
    source = """
        #include "mixtrace.h"
        #define TRACED __attribute__((noipa)) void
        volatile int once = 1;
        TRACED work(int annotates) {
          for (int i = 0; i < once; i++) if (annotates) { MIXTRACE_REGION("work"); }
        }
        TRACED rests(int annotates) { for (int i = 0; i < once; i++) work(annotates); }
        TRACED stays(void) { for (int i = 0; i < once; i++) { MIXTRACE_REGION("work"); } }
        int main(void) {
          for (int i = 0; i < 2000000; i++) rests(0);
          for (int i = 0; i < 20000; i++) rests(1), work(1), stays();
        }
    """
    trace = box.transparent("-P. -t 1ms", box.compile(source, f"-O1 -I{SOURCE / 'include'}"))
    assert "rested_hooks:2\n" in (trace.directory / "info").read_text()
    paths = ["main > rests > work", "main > work", "main > stays"]
    assert paths_of(trace, "work") == dict.fromkeys(paths, 20000)


def test_function_filters_select_by_call_path(everything):
    assert counts(everything, "-F first_caller") == {"tiny": 1}
    assert counts(everything, "-N second_caller") == EVERYTHING | {"tiny": 1}
    timing = everything.view("dump", "--timing -F first_caller").stdout
    assert re.findall(r'\[INT\] "(.*)" \S*annotated.c', timing) == ["tiny"]


def test_recursion_counts_each_entry_but_its_time_once(box, app):
    trace = box.record("-P.", app, "recursion")
    least, most = map(int, trace.run.ok().stdout.split())
    (row,) = rows(trace)
    assert row["count"] == 5
    assert least <= row["total_ns"] <= most * 1.001
    assert row["total_ns"] == pytest.approx(row["max_ns"], abs=10)


def test_timing_has_a_line_for_each_with_file_and_line(everything):
    text = everything.view("dump", "--timing").stdout
    lines = re.findall(r'\[(...)\] "(.*)" \S*annotated.c:(\d+) (?:(\S+) )?(\d+\.\d{9})\n', text)
    overlapping = [(kind, name) for kind, name, *_ in lines if name in ("read", "compute")]
    assert overlapping == [("ABS", "read"), ("ABS", "compute"), ("INT", "read"), ("INT", "compute")]
    assert ("ABS", "halfway", str(line_of('"halfway"'))) in [line[:3] for line in lines]
    values = [line[3] for line in lines if line[1] == "residual"]
    assert values == ["value=1e-09", "value=-2.5", "value=0.125"]
    tiny = [float(line[4]) for line in lines if line[:2] == ("INT", "tiny")]
    assert len(tiny) == MANY + 1
    assert sum(tiny) * 1e9 == pytest.approx(by_name(everything)["tiny"]["total_ns"], abs=MANY + 9)
    starts = [float(time) for time in re.findall(r"\[ABS\] .* (\S+)\n", text)]
    assert starts == sorted(starts)
    assert "\x1b" not in text
    filtered = everything.view("dump", "--timing -t 3ms").stdout
    assert '"read"' in filtered
    assert all(float(time) >= 0.003 for time in re.findall(r"\[INT\] .* (\S+)\n", filtered))


def test_the_table_of_steps_names_the_slow_one_and_its_cause(box, app):
    trace = box.transparent("-P. -t 1ms", app, "steps")
    steps = rows(trace, "--by step")
    assert [(row["name"], row["step"]) for row in steps] == [("time step", n) for n in range(-1, 7)]
    slowest = rows(trace, "--by steps -s total")[0]
    assert (slowest["step"], slowest["cause"]) == (6, "solve")
    assert sum(row["total_ns"] for row in steps) == pytest.approx(
        by_name(trace)["time step"]["total_ns"], abs=20
    )
    start = slowest["start_ns"] / 1e9
    assert [row["step"] for row in rows(trace, f"--by step -r {start + 0.1:.6f}~")] == [6]
    summary = trace.view("report", "--regions").stdout
    assert re.search(r"Steps.*\n.*\n.*\n +time step +6 .* solve ", summary)


def test_the_cause_of_a_slow_step_may_be_in_another_thread(box, app):
    last = rows(box.record("", app, "helped_steps"), "--by step")[-1]
    assert (last["step"], last["cause"]) == (2, "helping")
    assert 0 < last["cause_ns"] < last["total_ns"]


def test_a_job_sums_its_ranks_and_tells_them_apart(box, app):
    job = record_job(box, 2, "-P. -t 1ms", app, "steps")
    solve = by_name(job)["solve"]
    assert (solve["count"], solve["ranks"]) == (16, 2)
    ranks = [row for row in rows(job, "--ranks") if row["name"] == "solve"]
    assert [(row["rank"], row["count"]) for row in ranks] == [(0, 8), (1, 8)]
    assert sum(row["total_ns"] for row in ranks) == solve["total_ns"]
    slowest = max(ranks, key=lambda row: row["total_ns"])
    assert (solve["slowest_rank"], solve["rank_max_ns"]) == (slowest["rank"], slowest["total_ns"])
    assert by_name(job, "--rank 1")["solve"]["total_ns"] == ranks[1]["total_ns"]
    assert paths_of(job, "solve") == {"main > steps": 16}
    last = rows(job, "--by step")[-1]
    assert [last[key] for key in ("step", "count", "slowest_rank", "cause_rank")] == [6, 2, 1, 1]
    assert [(row["rank"], row["last"]) for row in rows(job, "--by rank-counter")] == [
        (0, 16),
        (1, 17),
    ]
    assert rows(job, "--by counter")[0]["last"] == 33


def test_unbalanced_use_is_a_warning_and_spoils_nothing_else(box, app):
    trace = box.transparent("-P.", app, "unbalanced")
    assert counts(trace) == {"leaky": 1500, "sound": 1, "<unnamed>": 1}
    assert by_name(trace)["leaky"]["unfinished"] == 1500
    warnings = trace.view("report", "--regions").stderr
    assert all(line.startswith("WARN: unbalanced") for line in warnings.splitlines())
    stray, leak = line_of("never begun"), line_of('BEGIN("leaky")')
    assert f'WARN: unbalanced region "never begun": ended once at annotated.c:{stray}' in warnings
    assert f'WARN: unbalanced region "leaky": begun 1,500 times at annotated.c:{leak}' in warnings


def test_a_killed_program_shows_the_step_that_it_was_in(box, app):
    trace = box.transparent("-P. -t 1ms", app, "killed", status=137)
    steps = rows(trace, "--by step")
    assert [(row["step"], row["unfinished"]) for row in steps] == [
        (0, None),
        (1, None),
        (2, None),
        (3, 1),
    ]
    assert steps[3]["total_ns"] >= 1_900_000
    assert steps[3]["start_ns"] > steps[2]["start_ns"]
    assert '"time step (unfinished)"' in trace.view("dump", "--timing").stdout


def test_threads_share_counters_and_end_each_other_s_regions(box, app):
    trace = box.transparent("-P. -t 1ms", app, "threads")
    assert counts(trace) == {"request": 300, "tiny": 3 * MANY}
    assert rows(trace, "--by counter")[0]["last"] == 3 * MANY
    assert "unbalanced" not in trace.view("report", "--regions").stderr
    main = re.search(r"\[ *(\d+)\]", trace.view("replay", "-F main").stdout)[1]
    assert counts(trace, f"--tid {main}") == {"request": 300}


def test_a_forked_child_counts_only_its_own(box, app):
    trace = box.transparent("-P.", app, "forks")
    assert counts(trace) == {"both": 1, "tiny": 3}
    assert trace.view("report", "--regions").stderr == ""


@pytest.mark.parametrize("options", ["", "-t 1ms", "-F pauses", "-R seen@retval"])
def test_tracing_off_leaves_nothing_of_any_thread_or_child(box, app, options):
    trace = box.transparent(f"-P. --no-libcall {options}", app, "pauses")
    calls = trace.counts()
    assert (calls["seen"], calls["nap"], calls["unseen"], calls["first_caller"]) == (3, 3, 0, 0)
    assert size_of(trace) < MANY / 4
    assert counts(trace) == {"across": 1}
    assert [(row["count"], row["last"]) for row in rows(trace, "--by counter")] == [(1, 3)]
    assert "unbalanced" not in trace.view("report", "--regions").stderr


def test_the_program_turns_on_what_the_command_line_left_off(box, app):
    trace = box.transparent("-P. --no-libcall --trace=off", app, "pauses")
    assert trace.counts()["seen"] == 2


def test_annotations_keep_errno_and_the_floating_point_flags(box, app):
    assert rows(box.transparent("-P.", app, "keeps_state"), "--by counter")[0]["last"] == 0.1 + 0.2


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-std=c89 -O0 -no-pie -fno-pie -finstrument-functions"),
        ("clang", "-std=c11 -O2 -s -Wl,-z,now,--gc-sections -fuse-ld=lld"),
        ("g++", "-std=c++98 -O2 -flto -Wold-style-cast"),
        ("clang++", "-O0 -Wold-style-cast -Wzero-as-null-pointer-constant"),
    ],
)
def test_the_header_needs_no_library_and_can_be_compiled_away(box, compiler, flags):
    def build(source, more=""):
        return box.compile(source, f"{flags} {STRICT} {INCLUDE} {more}", compiler=compiler)

    app = build(ALL_MACROS)
    box.run(app).ok()
    trace = box.record("-P.", app)
    assert trace.run.status == 1
    assert counts(trace) == {"scoped": 1, "made": 1, str(app): 1, "step": 1, "mark": 1}
    assert not [name for name in trace.counts() if "mixtrace" in name]

    def code_of(program):
        box.run("objcopy", "-O", "binary", "-j", ".text", "-j", ".rodata", program, "code").ok()
        return (box.path / "code").read_bytes()

    disabled = code_of(build(ALL_MACROS, "-O2 -DMIXTRACE_DISABLE"))
    assert disabled == code_of(build("int main(void) { return 0; }\n", "-O2"))


def test_cxx_names_exceptions_and_a_plugin_s_constructor(box):
    plugin = """
        #include <stdexcept>
        #include <string>
        #include <string_view>
        #include "mixtrace.h"
        template <typename Number> void fail(Number number) {
          MIXTRACE_REGION("level " + std::to_string(number));
          throw std::runtime_error("");
        }
        static const bool started = [] {
          try { fail(7); } catch (const std::exception&) {}
          MIXTRACE_MARK(std::string_view("cut here", 3));
          return true;
        }();"""
    flags = f"-O1 -shared -fPIC -fvisibility=hidden -Wl,-z,defs {INCLUDE}"
    box.compile(plugin, flags, compiler="g++", name="plugin.so")
    host = """
        #include <dlfcn.h>
        int main(void) {
          for (int i = 0; i < 2; i++) dlclose(dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND));
        }"""
    trace = box.transparent("-P.", box.compile(host))
    assert set(counts(trace)) == {"level 7", "cut"}
    assert trace.view("report", "--regions").stderr == ""


def test_the_binary_interface_is_as_it_was_first_published(box):
    """This program must never be changed: it stands for all that were built with an old header."""
    source = """
        typedef unsigned long Gate(unsigned, const char*, unsigned long, const char*, unsigned,
                                   unsigned long);
        __attribute__((section("mixtrace_gate"))) Gate* volatile gate;
        int main(void) {
          gate(2, 0, 0, 0, 0, gate(1, "region", -1UL, "old.c", 5, 0));
          gate(3, "steps", 4, "old.c", 6, -7UL);
          gate(2, "step", 4, "old.c", 7, 0);
          gate(5, "counter", 7, "old.c", 8, 0x3ff0000000000000);
          gate(6, "counter", 7, "old.c", 9, 0x4000000000000000);
          gate(7, "", 0, 0, 0, 0);
          gate(4, "mark", 4, "old.c", 10, 0);
          gate(8, "", 0, 0, 0, 0);
          gate(4, "mark", 4, "old.c", 11, 0);
          return gate(4000, "from the future", -1UL, "new.c", 1, 1) != 0;
        }"""
    trace = box.record("", box.compile(source))
    trace.run.ok()
    assert {(row["name"], row["count"], row["file"], row["line"]) for row in rows(trace)} == {
        ("region", 1, "old.c", 5),
        ("step", 1, "old.c", 6),
        ("mark", 1, "old.c", 11),
    }
    assert (rows(trace, "--by step")[0]["step"], rows(trace, "--by counter")[0]["last"]) == (-7, 3)


SCRIPT = """\
    import asyncio
    import mixtrace

    @mixtrace.region("decorated")
    def work(number):
        mixtrace.counter_add("items", number)
        return number

    @mixtrace.region("coroutine")
    async def later():
        await asyncio.sleep(0.005)

    def hidden():
        mixtrace.mark("hidden")

    def main():
        for number in mixtrace.steps("batch", [5, 6, 7], start=1):
            with mixtrace.region("größe"):
                print(work(number))
        try:
            with mixtrace.step("retry", 9):
                raise KeyError
        except KeyError:
            mixtrace.mark("caught")
        mixtrace.begin("async")
        asyncio.run(later())
        mixtrace.end("async")
        mixtrace.tracing_off()
        hidden()
        mixtrace.tracing_on()
        mixtrace.end("never begun")

    main()
"""


@on("3.8", "system", "3.14t")
@pytest.mark.parametrize("options", ["", "-t 1ms"])
def test_python_has_the_same_annotations_with_its_own_frames(python, options):
    trace = python.trace(SCRIPT, options, env=PACKAGE)
    found = by_name(trace)
    assert {name: (row["count"], row["line"]) for name, row in found.items()} == {
        "batch": (3, 17),
        "größe": (3, 18),
        "decorated": (3, 4),
        "retry": (1, 21),
        "caught": (1, 24),
        "async": (1, 25),
        "coroutine": (1, 9),
    }
    assert found["batch"]["file"].endswith("run.py")
    assert found["coroutine"]["total_ns"] >= 4_000_000
    assert paths_of(trace, "größe") == {"__main__.<module> > main": 3}
    steps = [(row["name"], row["step"]) for row in rows(trace, "--by step")]
    assert steps == [("batch", 1), ("batch", 2), ("batch", 3), ("retry", 9)]
    assert rows(trace, "--by counter")[0]["last"] == 18
    assert '"never begun": ended once at run.py:31' in trace.view("report", "--regions").stderr
    assert not [name for name in trace.counts() if "_annotations" in name or name == "hidden"]


@on("3.8", "system")
def test_a_decorator_spans_a_whole_generator_and_changes_nothing_in_it(python):
    script = """
        import asyncio, time, mixtrace

        @mixtrace.region("plain")
        def plain():
            print((yield 1))
            time.sleep(0.005)

        @mixtrace.region("async")
        async def stream():
            try:
                print((yield 1))
                await asyncio.sleep(0.005)
                yield 2
            except KeyError:
                yield "caught"
            finally:
                print("closed")

        async def main():
            print([item async for item in stream()])
            source = stream()
            print(await source.asend(None), await source.asend("sent"))
            print(await source.athrow(KeyError()), await source.aclose())

        print(list(plain()))
        asyncio.run(main())"""
    found = by_name(python.trace(script, env=PACKAGE))
    assert {name: row["count"] for name, row in found.items()} == {"plain": 1, "async": 2}
    assert min(row["min_ns"] for row in found.values()) >= 4_000_000


@on("system")
def test_an_untraced_python_program_imports_no_reader(box, python):
    script = """
        import sys, mixtrace
        with mixtrace.region("any"):
            print(mixtrace.is_traced(), "mixtrace._trace" in sys.modules)
        print(mixtrace.Trace.__name__)"""
    run = box.run(python.program, python.write(script), env=PACKAGE).ok()
    assert run.stdout == "False False\nTrace\n"
    disabled = python.trace(script, env=PACKAGE | {"MIXTRACE_DISABLE": "1"})
    assert rows(disabled) == []


def test_columns_order_and_formats_can_be_chosen(everything):
    text = everything.view("report", "--regions --format=csv -s count,name -f name,count").stdout
    assert list(csv.reader(text.splitlines()))[:3] == [
        ["name", "count"],
        ["tiny", str(MANY + 1)],
        [ODD, "1"],
    ]
    assert "min_ns" in everything.view("report", "--regions -f +min").stdout
    assert ODD in everything.view("report", "--regions").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--regions --by colour", "no such table; choose among name, step, counter"),
        ("--regions -s self", "no such column; choose among name, kind, count"),
        ("--regions -f self", "no such column; choose among name, kind, count"),
        ("--regions --waits", "cannot use --regions with --waits"),
        ("--regions --ranks --by path", "each chooses a table"),
        ("--by path", "add one of --messages, --waits, --regions"),
    ],
)
def test_a_wrong_request_says_what_is_possible(everything, options, message):
    result = everything.box.mixtrace("report", "-d", everything.directory, *options.split())
    assert (result.status != 0, result.stdout) == (True, "")
    assert message in result.stderr


def test_a_trace_without_annotations_says_how_to_get_them(box, call_tree):
    result = box.record("-P.", call_tree).view("report", "--regions --format=json")
    assert result.stdout.split() == ["[", "]"]
    assert "annotate the program with mixtrace.h" in result.stderr
