"""Every source of events, what selects functions, pruning and the cache."""

import re
from pathlib import Path

import pytest

from support import x86_only

TREE = "main{load{leaf} work{nap leaf}}"
OWN = "-P. --no-libcall"

LIBRARY = """
#include <stdlib.h>
__attribute__((noinline)) static int hidden(int n) { return n + atoi("1"); }
int exported(int n) { return hidden(n) * 2; }
"""
USER = "int exported(int); int main(void) { return exported(1) - 4; }"


@pytest.mark.parametrize(
    "compiler, flags, options",
    [
        ("gcc", "-pg", ""),
        ("gcc", "-pg -no-pie -fno-pie", ""),
        pytest.param("gcc", "-pg -mfentry", "", marks=x86_only),
        pytest.param("gcc", "-pg -mfentry -mnop-mcount -no-pie -fno-pie", "-P.", marks=x86_only),
        ("gcc", "-finstrument-functions", ""),
        ("gcc", "-fpatchable-function-entry=5", "-P."),
        pytest.param(
            "gcc", "-fpatchable-function-entry=7,2 -fcf-protection", "-P.", marks=x86_only
        ),
        ("gcc", "-fno-plt -fno-asynchronous-unwind-tables", "-P."),
        pytest.param("gcc", "-mcmodel=large -pg -no-pie -fno-pie", "", marks=x86_only),
        ("clang", "-pg", ""),
        pytest.param("clang", "-pg -mfentry", "", marks=x86_only),
        ("clang", "-finstrument-functions", ""),
        ("clang", "-fpatchable-function-entry=5", "-P."),
        ("clang", "-fxray-instrument -fxray-instruction-threshold=1", "-P."),
    ],
)
def test_every_kind_of_build_gives_the_same_tree(box, compiler, flags, options):
    app = box.compile("call_tree.c", f"-O0 {flags}", compiler=compiler)
    assert box.transparent(f"--no-libcall {options}", app).tree("-F main") == TREE
    assert box.record(f"{OWN} -U leaf", app).tree("-F main") == "main{load work{nap}}"
    assert "nap" in box.record(f"{options} -t 1ms", app).counts()


@pytest.fixture
def user(box):
    box.compile(LIBRARY, "-shared -fPIC -g", name="libpart.so")
    return box.compile(USER, "-L. -lpart -Wl,-rpath,$ORIGIN")


def test_modules_and_library_calls(box, user):
    for options, tree in [
        ("-P.", "main{exported}"),
        ("--force", "exported"),
        ("-l", "exported{atoi}"),
        (OWN, "main"),
        ("-P .@libpart", "exported{hidden}"),
        ("-P. -P .@libpart -U hidden@libpart -l", "main{exported{atoi}}"),
        ("-P 'main@*' -P '^(hidden|exported)$@*' --no-libcall", "main{exported{hidden}}"),
    ]:
        assert box.transparent(options, user).tree("-F main -F exported") == tree, options


def test_a_stripped_library_has_addresses_until_its_debug_file_is_there(box, user):
    box.run("objcopy", "--only-keep-debug", "libpart.so", "part.debug").ok()
    box.run("objcopy", "--strip-all", "--add-gnu-debuglink=part.debug", "libpart.so").ok()
    trace = box.transparent("-P .@libpart --srcline", user)
    assert trace.tree("-F exported") == "exported{hidden}"
    assert "libpart.so.c:3" in trace.view("replay", "--srcline").stdout

    (box.path / "part.debug").unlink()
    tree = box.transparent("-P .@libpart", user).tree("-F exported")
    assert re.fullmatch(r"exported\{<libpart.so\+0x[0-9a-f]+>\}", tree)


def test_pruning_changes_neither_the_slow_calls_nor_their_depths(box):
    expected = [
        "main outer inner in_a_loop",
        "main outer inner in_a_library usleep",
        "main outer inner behind_a_pointer in_a_system_call",
        "main outer inner in_recursion in_recursion in_recursion in_a_system_call",
        "main outer inner before_a_jump in_a_library usleep",
    ]
    for optimisation in "-O0", "-O2":
        app = box.compile("slow_places.c", optimisation)
        for options in "", "--no-prune", "-F main":
            trace = box.transparent(f"-P. -t 100ms {options}", app)
            calls = trace.calls()
            assert [" ".join(call.stack()) for call in calls if not call.children] == expected
            assert all(call.seconds > 0.1 for call in calls if call.name == "in_a_system_call")
            pruned = int(re.search(r"(\d+) pruned", trace.run.stderr)[1])
            assert pruned == (0 if options == "--no-prune" else 2)


def test_the_system_clock_serves_where_the_cycle_counter_cannot(box, call_tree):
    for options, tree in (OWN, TREE), (f"{OWN} -t 100ms", "main{work{nap}}"):
        assert box.record(options, call_tree, env={"MIXTRACE_CYCLE_COUNTER": "0"}).tree() == tree


def test_the_summary_and_the_warnings(box, call_tree):
    text = box.record(OWN, call_tree).run.stderr
    assert "5 functions hooked, 0 pruned, 0 skipped" in text and "6 calls kept" in text
    assert "mixtrace report -d trace.data" in text
    assert box.record(f"-q {OWN}", call_tree).run.stderr == ""
    for options, words in [
        ("-P nosuch", "-P nosuch matched no function"),
        ("-P .@libnosuch", "names a module that was not loaded"),
        ("-P. -F nosuch", "-F nosuch matched no"),
        ("-P. -F usleep@libc", "check the name, and that -P covers its module"),
        ("-P. -F usleep@libnosuch", "names a module that was not loaded"),
        ("-P. -t 1h", "no call was kept"),
    ]:
        assert words in box.record(f"-q {options}", call_tree).run.ok().stderr
    assert "-P." in box.record("", call_tree).run.stderr
    assert "partial" in box.record("-P. -t 1ms", call_tree).view("report").stderr


def test_the_cache_is_used_and_never_trusted_when_damaged_or_stale(box):
    def build(body):
        functions = "".join(f"int f{n}(int x) {{ {body} }}\n" for n in range(100))
        return box.compile(functions + "int main(void) { return f7(0); }")

    def misses(app, **env):
        trace = box.transparent(f"-v {OWN}", app, env={"MIXTRACE_CACHE": cache} | env)
        assert trace.tree() == "main{f7}"
        return "the cache has no" in trace.run.stderr

    cache = str(box.path / "cache")
    app = build("return x;")
    assert misses(app) and not misses(app)
    (entry,) = Path(cache).iterdir()
    entry.write_bytes(entry.read_bytes()[:-9] + b"\xff" * 9)
    assert misses(app) and not misses(app)
    assert misses(build("while (x) x--; return x;"))
    misses(app, MIXTRACE_CACHE="/dev/null/unusable")
