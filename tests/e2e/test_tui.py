"""The TUI in tmux: every window and key, and the terminal around it."""

import os
import re
import shutil
import signal
import textwrap

import pytest

from bench.environment import MIXTRACE, SOURCE
from bench.screen import seconds_until_shown
from support import await_condition

SAMPLES = SOURCE / "tests" / "samples"
TREE = SAMPLES / "tree" / "trace"
MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag}"
LONG_NAME = "simulation::electromagnetic_fields::boundary_conditions::AbsorbingLayer"


@pytest.fixture(scope="module")
def large(module_box):
    app = module_box.compile("browsed.cpp", "-O0 -g")
    trace = module_box.record("-P. --srcline --no-libcall", app)
    trace.run.ok()
    return trace.directory


@pytest.fixture
def tui(tmux):
    """Starts it at 80x24, and gives the terminal."""

    def start(directory=TREE, options="", env="", first="TOTAL TIME"):
        tmux.mixtrace(f"tui -d {directory} {options}", env)
        tmux.await_text(first, "%")
        return tmux

    tmux.resize(80, 24)
    return start


def walk(terminal, *steps):
    """Each step is keys, split at blanks, and the text that is then selected."""
    for keys, selected in steps:
        terminal.press(*keys.split())
        terminal.await_selected(selected)


def await_rows(terminal, rows):
    """The screen starts with these rows, whatever gauges follow them."""
    wanted = textwrap.dedent(rows).strip("\n").splitlines()

    def passes(screen):
        shown = [re.sub(r" +[\d.]+%( \S+)?$", "", row) for row in screen.splitlines()]
        return textwrap.dedent("\n".join(shown[: len(wanted)])).splitlines() == wanted

    return terminal.await_screen(passes, "\n".join(["", *wanted, ""]))


def await_order(terminal, *names):
    pattern = ".*".join(rf" {re.escape(name)}\s" for name in names)
    return terminal.await_screen(lambda screen: re.search(pattern, screen, re.DOTALL), pattern)


def set_filters(terminal, text):
    terminal.press("L")
    terminal.await_text("Filters:")
    terminal.press("C-u")
    terminal.type(text + "\r")


def test_a_small_graph_is_shown_whole_with_shares(tui):
    terminal = tui()
    screen = await_rows(
        terminal,
        """
        TOTAL TIME : FUNCTION
          2.161 ms : (1) tree
          2.283 us :  ├─(1) __monstartup
          1.201 us :  ├─(1) __cxa_atexit
          2.158 ms :  └─(1) main
          5.348 us :     ├─(1) load
          4.437 us :     │  ├─(1) atoi
          0.140 us :     │  └─(1) leaf
                   :     │
          2.152 ms :     └─(1) work
          2.150 ms :        ├─(1) nap
          2.147 ms :        │ (1) usleep
          2.117 ms :        │ (1) linux:schedule
                   :        │
          0.240 us :        ├─(1) leaf
          0.450 us :        └─(1) fact
          0.290 us :          (1) fact
          0.070 us :          (1) fact
        """,
    )
    assert re.search(r"\(1\) work +99\.6% █{10}\n", screen)
    assert re.search(r"\(1\) load +0\.2%\n", screen)
    terminal.await_text("uftrace graph: session e5a17b6e4a70140a (/home/user/demo/tree)", " 0%")
    terminal.press("End")
    terminal.await_text("uftrace graph: tree.c [line:5]", " 100%\n")
    terminal.press("v")
    terminal.await_text("uftrace graph: top: 0, curr: 16, last: 16")
    terminal.press("v")
    terminal.await_text("[line:5]")
    terminal.press("q")
    terminal.await_text("status=0", without="TOTAL TIME")


def test_moving_through_the_graph(tui):
    walk(
        tui(),
        ("j", "__monstartup"),
        ("n n", "main"),
        ("n l", "work"),
        ("k", "0.140 us"),
        ("Down", "work"),
        ("l l", "usleep"),
        ("u u p", "load"),
        ("Up", "main"),
        ("End", "0.070 us"),
        ("Home", "tree"),
    )


def test_folding(tui):
    terminal = tui()
    terminal.press("l", "c")
    terminal.await_text("├▶(1) load", "└▶(1) work", without="leaf")
    terminal.press("e")
    terminal.await_text("├─(1) load", "(1) usleep", without="▶")
    terminal.press("C", "e")
    terminal.await_text("(1) atoi", "├▶(1) nap", "└▶(1) fact")
    terminal.press("E")
    terminal.await_text("linux:schedule", "0.070 us", without="▶")
    for fold, unfold in ("Enter", "Enter"), ("Left", "Right"):
        terminal.press(fold)
        terminal.await_text("└▶(1) main", without="work")
        terminal.press(unfold)
        terminal.await_text("linux:schedule", without="▶")
    terminal.press("s")
    assert "*TOTAL TIME" in await_order(terminal, "main", "work", "load", "__monstartup")


def test_searching_reaches_into_folded_nodes(tui):
    terminal = tui()
    terminal.press(">")
    terminal.await_text("press / to search first")
    terminal.press("C", "/")
    terminal.await_text("Search function:")
    terminal.press("lefx", "BSpace", "Left", "a", "Enter")
    terminal.await_text("searching \"leaf\"  (2 match, use '<' and '>')")
    walk(terminal, (">", "0.140 us"), ("N", "0.240 us"), ("<", "0.140 us"), ("P", "0.240 us"))
    terminal.press("Escape")
    terminal.await_text("tree.c [line:4]")
    terminal.press("/", "none", "Enter", ">")
    terminal.await_text("nothing here matches none", "(0 match")


def test_the_graph_of_one_function(tui):
    terminal = tui()
    terminal.press("g")
    terminal.await_text("this key needs a function")
    terminal.press("/", "leaf", "Enter", ">", "g")
    await_rows(
        terminal,
        """
        TOTAL TIME : FUNCTION
                   :=== Function Call Graph for 'leaf' ===
                   :========== Back-trace ==========
          0.140 us :  ├─(1) leaf
          0.140 us :  │▶(1) load
                   :  │
          0.240 us :  └─(1) leaf
          0.240 us :   ▶(1) work
                   :
                   :========== Call Graph ==========
          0.380 us : (2) leaf
        """,
    )
    terminal.press("j", "j", "j", "Enter")
    terminal.await_text("0.140 us :  │ (1) main")
    terminal.press("g")
    terminal.await_text("Call Graph for 'load'", "(1) atoi")
    walk(terminal, ("G", "0.140 us :     │  └─(1) leaf"))


def test_the_report_sorts_and_has_a_choice_of_columns(tui):
    terminal = tui()
    walk(terminal, ("End r", "0.450 us    0.450 us           3  fact"))
    terminal.await_text(
        " *TOTAL TIME   SELF TIME        CALL  FUNCTION\n", "uftrace report: tree.c"
    )
    terminal.press("s")
    assert "*SELF TIME" in await_order(terminal, "linux:schedule", "usleep", "atoi", "nap", "main")
    terminal.press("s")
    assert "*CALL" in await_order(terminal, "fact", "leaf", "__cxa_atexit", "work")
    terminal.press("f")
    terminal.await_text("Customize fields in report mode", "[ x ] TOTAL TIME", "[   ] TOTAL MAX")
    terminal.press("Space", "q")
    terminal.await_text("  TOTAL TIME   SELF TIME       *CALL", without="Customize")
    terminal.press("Home", "f", "Space", "j", "j", "j", "Space", "Enter")
    terminal.await_text("   TOTAL MAX   SELF TIME       *CALL  FUNCTION")
    terminal.await_selected("0.450 us    0.450 us           3  fact")
    terminal.press("G", "f", "j", "Space", "j", "Space", "End", "Space", "Enter")
    terminal.await_text("  TOTAL TIME   SELF TIME       ADDRESS : FUNCTION", without="99.")
    terminal.press("R")
    terminal.await_text("*CALL")


def test_options_choose_the_first_window_its_columns_and_filters(tui):
    terminal = tui(options="--report -f self,call -s call,self -F work -D 2", first="SELF TIME")
    await_rows(
        terminal,
        """
        SELF TIME       *CALL  FUNCTION                                  -F work -D 2
         3.164 us           1  nap
         1.774 us           1  work
         0.240 us           1  leaf
         0.160 us           1  fact
        """,
    )
    terminal.press("q")
    terminal.await_text("status=0")
    tui(options="-f +self").await_text("  TOTAL TIME   SELF TIME : FUNCTION")


def test_info_help_and_the_list_of_sessions(tui):
    terminal = tui(SAMPLES / "spawn" / "trace", first="Key uftrace command")
    terminal.await_text(" G  call Graph for session #1: spawn", "session #2: spawn", " q  quit")
    terminal.press("Enter")
    terminal.await_text("(1) spawn", "fork")
    terminal.press("S", "j", "Enter")
    terminal.await_text("(1) spawn", without="fork")
    terminal.press("R", "/", "fork", "Enter", ">", "g")
    terminal.await_text("Function Call Graph for 'fork'")
    terminal.press("Escape")
    terminal.await_text("uftrace graph:", without="searching")
    terminal.press("S", "j", "j", "Enter")
    terminal.await_text("*TOTAL TIME")
    terminal.press("I")
    terminal.await_text("uftrace info", "# system information", "uftrace version: v")
    terminal.press("Right")
    terminal.await_text("uftrace info", without="# system")
    for key in "h", "?":
        terminal.press(key)
        terminal.await_text("Help: (press any key to exit)", "Flame graph", "Quit")
        terminal.press("q")
        terminal.await_text("uftrace info", without="Help:")
    terminal.press("S", "End", "Enter")
    terminal.await_text("status=0")


def test_the_tree_of_callers_splits_self_time(tui):
    terminal = tui()
    walk(terminal, ("End B", "0.450 us :  ├─(3) fact"))
    terminal.await_text("uftrace callers:", "*SELF TIME", "├▶(2) fact", "└▶(1) work")
    await_order(terminal, "linux:schedule", "usleep", "atoi", "leaf")
    terminal.press("End", "E")
    terminal.await_text("0.240 us :     ├─(1) work", "0.140 us :       (1) main")


def test_the_flame_graph(tui):
    terminal = tui()
    terminal.press("F")
    terminal.await_text("uftrace flame")
    assert "load" not in await_order(terminal, "main", "work", "nap", "usleep", "linux:schedule")
    walk(terminal, ("Down j", "work"))
    terminal.await_text("2.152 ms  99.6%  (1) work", "uftrace flame: tree.c [line:")
    walk(terminal, ("n", "load"), ("l", "atoi"))
    terminal.press("Right")
    terminal.await_text("0.140 us   0.0%  (1) leaf")
    walk(terminal, ("Left", "atoi"))
    assert "work" not in terminal.screen()
    walk(terminal, ("Enter", "atoi" + " " * 74))
    terminal.press("BSpace", "Right")
    terminal.await_text("(1) leaf")
    walk(terminal, ("k p", "work"), ("End", "linux:schedule"), ("Home", "tree"))
    walk(terminal, ("/ fact Enter >", "fact"))
    terminal.await_text("(3 match", "0.450 us")
    terminal.click(40, 2)
    terminal.await_selected("main")


def test_filters_change_without_a_restart(tui):
    terminal = tui(options="-N 'load|a b'")
    terminal.await_text("work", "-N 'load|a b'", without="atoi")
    walk(terminal, ("l l", "work"))
    for text, complaint in [
        ("-t soon", "cannot use 'soon' for -t"),
        ("-d other", "-d is not a filter"),
        ("work", "write -F work"),
        ("-F 'work", "a quote never ends"),
    ]:
        set_filters(terminal, text)
        terminal.await_text(complaint, f"> {text}")
        terminal.press("Escape")
        terminal.await_text("-N 'load|a b'", without="Filters:")
    set_filters(terminal, "-t 1us")
    terminal.await_text("atoi", "calls shorter than 1 us were left out", without="leaf")
    terminal.await_selected("work")
    terminal.press("R")
    terminal.await_text("*TOTAL TIME", "-t 1us  [1 note: I]", without="leaf")
    set_filters(terminal, "-t 1s")
    terminal.await_text("(nothing to show)")
    for key, text in ("G", "no call is left"), ("F", "FLAME"), ("B", "callers"), ("T", "no calls"):
        terminal.press(key, "j", "l", "n", "u", "End", "Enter", "E", "s", "]", "t", "PgDn")
        terminal.await_text(text)
    set_filters(terminal, "")
    terminal.await_text("leaf();")


def test_a_large_graph_opens_on_its_hot_path_and_pages(tui, large):
    terminal = tui(large)
    screen = await_order(terminal, "main", "solve", "step")
    assert "(70000) step" in screen and "▶(1) chore_" in screen and screen.count("step") == 1
    terminal.press("E", "v", "PgDn")
    terminal.await_text("top: 22, curr: 22")
    terminal.press("z")
    terminal.await_text("top: 11, curr: 22")
    terminal.press("PgUp")
    terminal.await_text("top: 0, curr: 0")
    walk(terminal, ("v / descend Enter <", "(1) descend"))  # Forty levels deep.


def test_long_names_are_shortened_and_can_be_seen_in_full(tui, large):
    terminal = tui(large)
    walk(terminal, ("/ apply Enter >", "(1) …AbsorbingLayer::apply"))
    terminal.press("Escape")
    terminal.await_text("browsed.cpp [line:10]  simulation::electro", "…")
    terminal.press("i")
    terminal.await_text("std::pair<float,", "Symbol: _ZN10simulation", "Source: ")
    terminal.press("x")
    terminal.resize(240, 30)
    screen = terminal.await_text(f"(1) {LONG_NAME}::apply", without="Symbol:")
    assert f"[line:10]  {LONG_NAME}<std::pair<long, double>, std::pair<" in screen.splitlines()[29]


def test_a_heavy_call_beside_the_hot_path_is_on_the_first_screen(box, tui):
    chores = [f"chore_{number}" for number in range(45)]
    program = "".join(f"void {name}(void) {{}}" for name in chores) + (
        "void first(void) { poll(0, 0, 300); } void last(void) { poll(0, 0, 200); }"
        f"int main(void) {{ first(); {'(); '.join(chores)}(); last(); }}"
    )
    trace = box.record("-P. --no-libcall", box.compile(f"#include <poll.h>\n{program}"))
    tui(trace.directory).await_text("*TOTAL TIME", "(1) first", "(1) last")


def test_a_name_without_room_in_its_row_is_whole_in_the_status_row(tui):
    terminal = tui(options="--report -f total,total-avg,total-max,self,self-avg,call")
    walk(terminal, ("/ cxa Enter > Escape", "__cxa…"))
    terminal.await_screen(lambda shown: "__cxa_atexit" in shown.splitlines()[23], "its whole name")


def test_long_filters_leave_the_header_whole(tui):
    filters = "-N some_function_that_is_not_there -N load -D 9"
    terminal = tui(options=filters)
    terminal.press("T")
    rows = terminal.await_text("ELAPSED", "/* linux:schedule */").splitlines()
    assert rows[0].endswith("(1 of 1)") and filters in rows[22]


def test_a_change_of_filters_announces_only_its_own_note(tui):
    terminal = tui(options="-N nonesuch")
    terminal.await_text("matches no")
    set_filters(terminal, "-N nonesuch -t 1us")
    terminal.await_text("calls shorter than 1 us", "[2 notes: I]", without="matches no")


def test_a_heading_may_take_the_room_of_the_gauges(tui):
    terminal = tui(options="-f +self")
    terminal.press("j", "g")
    terminal.await_text("=== Function Call Graph for '__monstartup' ===")


@pytest.fixture(scope="module")
def allocations(module_box):
    source = """#include <cstdlib>
        namespace a_namespace_with_a_long_name::and_another {
        void* untraced(int size) { return malloc(size); }
        void* make_the_large_block() { return malloc(3 << 20); }
        }
        using namespace a_namespace_with_a_long_name::and_another;
        int main() { return !make_the_large_block() + !untraced(1 << 20); }"""
    (module_box.path / "blocks.cpp").write_text(source)
    module_box.run("g++", "-g", "blocks.cpp", "-o", "blocks").ok()
    options = "-P. -U untraced$ --no-libcall --srcline --track=mem"
    return module_box.record(options, "./blocks", data="blocks.data").directory


def test_a_topics_rows_keep_their_subject_on_a_narrow_screen(tui, allocations):
    terminal = tui(allocations)
    terminal.press("2")
    screen = terminal.await_text("LEAKED", "…make_the_large_block\n", "[1/3: Tab]")
    assert "█" * 8 in screen.splitlines()[1]  # Though the cursor is on it.
    terminal.press("Tab")
    terminal.await_text("CALL PATH", "… > …make_the_large_block\n")
    terminal.resize(60, 24)
    terminal.await_text("ALLOCATIONS", "make_the_large", "[more: Right]", without="LEAKED")
    terminal.press("Right", "Right", "Right")
    terminal.await_text("LEAKED", "make_the_large", "[more: Left]", without="ALLOCATIONS")
    terminal.press("s")
    terminal.await_text("*ALLOCATIONS")
    terminal.click(20, 0)
    terminal.await_text("*BYTES")
    set_filters(terminal, "-D 5")
    terminal.await_text("-D 5", "[2/3: Tab]", without="Filters:")


def test_the_keys_for_a_function_work_in_a_topics_rows(tui, allocations):
    terminal = tui(allocations)
    walk(terminal, ("2 t", "make_the_large_block()"))
    terminal.press("2", "g")
    terminal.await_text("Back-trace", "(1) main")
    terminal.press("2", "i")
    terminal.await_text("blocks.cpp:4")
    terminal.press("x", "j")
    for key in "t", "g":
        terminal.press(key)
        terminal.await_text("there is no call of", "LEAKED")
        terminal.press("z")
        terminal.await_text("LEAKED", without="no call")


def test_the_replay_jumps_to_the_slowest_call_and_follows_the_nesting(tui, large):
    terminal = tui(large, "--no-sched")  # A pre-emption would change the numbers of the rows.
    walk(terminal, ("l l l t", "ms |     step();"))
    terminal.press("v")
    before = 1 + 24 * 3 + 1 + (40 * 4 + 1) + 1  # main, the chores, 计算, descend and solve.
    terminal.await_text(f"curr: {before + 54321},", f"last: {before + 70002}")
    walk(
        terminal,
        ("v u", "ms |   solve() {"),
        ("Enter", "ms |   } /* solve */"),
        ("n", "apply();"),
        ("p p", "descend() {"),
        ("n l", "ms |     step();"),
        ("End", "} /* main */"),
        ("/ chore_b2 Enter >", "chore_b2() {"),
        ("G T Home", "| main() {"),
        ("l l", "ms |     step();"),
    )
    set_filters(terminal, "-t 400ms --no-sched")
    terminal.await_text("solve() {\n", "} /* main */", without="Filters:")
    terminal.await_selected("ms |     step();")


def test_the_replay_has_threads_and_values(tui):
    terminal = tui(SAMPLES / "shapes" / "trace")
    terminal.press("T")
    terminal.await_text("tid 11694 (1 of 3)", "pthread_create", 'geo::tag("lid"', without="Box")
    terminal.press("]")
    terminal.await_text("(2 of 3)", "worker(", "geo::Box::area")
    terminal.press("[", "[")
    terminal.await_text("(3 of 3)")


def test_values_that_the_replay_cuts_off_can_be_seen(tui):
    terminal = tui(SAMPLES / "kernel" / "mixtrace", "-F do_save")
    walk(terminal, ("T / enter_write Enter >", "sys_enter_write (fd: "))
    assert "count: " not in terminal.screen()
    terminal.press("i")
    terminal.await_text("Event:", "count: ")
    terminal.press("x", "q")
    terminal.await_text("status=0")
    tui(SAMPLES / "shapes" / "trace").press("T", "/", "geo::tag", "Enter", ">", "i")
    terminal.await_text("Symbol: ", '│ geo::tag("lid"')


def test_a_crash_and_damage_are_marked(box, tui, large):
    app = box.compile("void doom(void) { __builtin_trap(); } int main(void) { doom(); }")
    terminal = tui(box.record("-P.", app).directory)
    terminal.press("T")
    terminal.await_screen(
        re.compile(r"doom\(\)(;| \{) \[unfinished\]").search, "an unfinished doom"
    )
    terminal.press("I", "End")
    terminal.await_text("SIGILL")
    terminal.press("q")
    terminal.await_text("status=0")

    damaged = shutil.copytree(large, box.path / "damaged")
    with max(damaged.iterdir(), key=lambda file: file.stat().st_size).open("r+b") as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        file.write(b"x" * 16)
    tui(damaged).await_text("WARN: ", ": I]")
    terminal.press("j", "I")
    terminal.await_text("uftrace info", "WARN: ")
    terminal.press("q")
    terminal.await_text("WARN: ", without="uftrace info")


def test_python_frames_are_told_apart(box, tui):
    (box.path / "job.py").write_text("import zlib\ndef pack(): zlib.compress(bytes(9999))\npack()")
    trace = box.record("-F pack", "/usr/bin/python3", "job.py")
    terminal = tui(trace.directory)
    terminal.await_text("(1) pack [py]", without="python3 [py]")
    for key, text in ("R", "1  pack [py]"), ("F", "\n pack [py]"), ("T", "pack() { [py]"):
        terminal.press(key)
        terminal.await_text(text)


def test_a_job_is_shown_whole_or_by_rank(box, tui):
    app = box.compile("ranks.c", compiler="mpicc")
    box.run("mpirun", "-n", "3", MIXTRACE, "record", "-P.", "-d", "job", app).ok()
    terminal = tui("job")
    terminal.await_text("(3) main", "(6) work", "uftrace graph: ranks 0-2")
    terminal.press("f", "End", "k", "Space", "k", "Space", "k", "Space", "Enter")
    screen = terminal.await_text("TOTAL TIME    RANK MIN   RANK MEAN    RANK MAX : FUNCTION")
    in_graph = re.search(r"(.{36}) :.*\(3\) main", screen)[1]
    terminal.press("M")
    terminal.await_text("RANK MIN   RANK MEAN   *RANK MAX    MAX-MEAN  SLOWEST", "  main")
    assert re.search(rf"^{re.escape(in_graph)} .* main$", terminal.screen(), re.M)
    terminal.press("W")
    terminal.await_text("MPI_Allreduce in main", "For rank")
    terminal.press("/", "Critical path", "Enter", ">")
    terminal.await_selected("Critical path: ")
    terminal.press("Escape")
    terminal.await_text("who waited")
    terminal.press("G", "K")
    terminal.await_text("all ranks", "rank 2")
    terminal.press("j", "j", "Enter")
    terminal.await_text("(1) main", "(2) work", "uftrace graph: rank 1")
    terminal.press("W")
    terminal.await_text("Waiting: ", without="WARN")
    terminal.press("T")
    terminal.await_text("rank 1, tid")
    terminal.press("G", "K", "Home", "Enter")
    terminal.await_text("(6) work")


def test_keys_for_jobs_explain_themselves_elsewhere(tui):
    terminal = tui()
    for key in "M", "K":
        terminal.press(key)
        terminal.await_text("this trace is not of an MPI job")
        terminal.press("j")
        terminal.await_text("FUNCTION", without="MPI")
    terminal.press("W")
    terminal.await_text("the trace holds no MPI calls")


def test_the_editor_gets_the_line_and_the_terminal(box, tui):
    (box.path / "edit").write_text('echo "editing $*"; read -r answer')
    terminal = tui(env="EDITOR='sh edit -x'")
    terminal.press("j", "O")
    terminal.await_text("record with --srcline")
    terminal.press("End", "O")
    terminal.await_text("there is no file tree.c")
    (box.path / "tree.c").touch()
    for ending in "Enter", "C-c":
        terminal.press("O")
        terminal.await_text("editing -x +5 ./tree.c", without="TOTAL TIME")
        terminal.press(ending)
        terminal.await_text("TOTAL TIME")
    walk(terminal, ("Home", "tree"))


@pytest.mark.parametrize("kind", ["screen", "xterm-256color"])  # They encode it differently.
def test_the_mouse(tui, large, kind):
    terminal = tui(large, env=f"TERM={kind}")
    terminal.click(30, 3)
    terminal.await_selected("solve")
    terminal.click(30, 3)
    terminal.await_text("▶(1) solve")
    terminal.press("R", "v")
    terminal.click(34, 0)
    terminal.await_text("*CALL")
    await_order(terminal, "step", "descend")
    terminal.click(30, 9, button=65)
    terminal.await_text("top: 3, curr: 3")
    terminal.click(30, 9, button=64)
    terminal.await_text("top: 0, curr: 0")


def test_every_window_survives_any_size(tui):
    terminal = tui()
    for columns, rows in (1, 1), (7, 3), (30, 8):
        terminal.resize(columns, rows)
        terminal.type("GlgBFlTlRISWhxGixfq")
        terminal.type("/a\r")
    terminal.await_text("uftrace graph: search")
    terminal.press("h")
    terminal.await_text("j and k scroll")
    terminal.resize(120, 40)
    screen = terminal.await_text("Quit", "(1) tree", "navigate)", without="j and k scroll")
    assert screen.splitlines()[39].startswith("uftrace graph:")


def test_a_topic_survives_any_size(tui, allocations):
    terminal = tui(allocations)
    for columns, rows in (1, 1), (7, 3), (30, 8), (80, 24):
        terminal.resize(columns, rows)
        terminal.press("2", "s", "Right", "s", "s", "Tab", "Right", "Left", "Enter", "x", "w", "x")
    terminal.press("G")
    terminal.await_text("uftrace graph")


def test_without_colour_and_unicode(tui, large):
    terminal = tui(large, env="NO_COLOR=1 LC_ALL=C")
    terminal.await_text("+-(1) solve", "+>(1) chore_", "% #####")
    for keys, text in ("R / xe8 Enter >", r"\xe8\xae\xa1"), ("F", "[main  "), ("h", "| WINDOWS"):
        terminal.press(*keys.split())
        terminal.await_text(text)
        screen = terminal.screen("-e")
        assert screen.isascii() and not re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", screen)
    terminal.press("q", "q")
    terminal.await_text("status=0")
    tui(large).press("/", "计", "Enter", ">")
    terminal.await_selected("(1) 计算" + " " * 39 + "0.0%")
    assert "\x1b[38;5;" in terminal.screen("-e")


def test_names_cannot_steer_the_terminal(box, tui):
    box.compile("void evil(void) {} int main(void) { evil(); }")
    box.run("objcopy", "--redefine-sym", "evil=a\x1b]2;owned\x07%s%n", "app").ok()
    terminal = tui(box.record("-P. --no-libcall", "./app").directory)
    for keys in "End", "g", "R", "F End", "T":
        terminal.press(*keys.split())
        terminal.await_text(r"a\x1b]2;owned\x07%s%n")
    assert terminal.state("#{pane_title}") != "owned"


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGSEGV, signal.SIGXFSZ])
def test_the_terminal_is_restored(box, tmux, ending):
    # Not straight from bash, which would repair the modes by itself.
    (box.path / "run").write_text(
        f"""trap : INT; stty -g >before
        sh -c 'echo $$ >pid; exec {MIXTRACE} tui -d {TREE}'
        echo status=$?; stty -g | cmp - before && echo unchanged"""
    )
    tmux.press("sh run", "Enter")
    tmux.await_text("uftrace graph")
    assert tmux.state(MODES) == "1 0 1 1"
    if isinstance(ending, str):
        tmux.press(ending)
    else:
        os.kill(int((box.path / "pid").read_text()), ending)
    await_condition(lambda: tmux.state(MODES) == "0 1 0 0", "the modes to be restored")
    status = {"q": 0, "C-c": 130}[ending] if isinstance(ending, str) else 128 + ending
    tmux.await_text(f"status={status}\n", "unchanged")


def test_it_can_be_suspended(tui):
    terminal = tui()
    terminal.press("C-z")
    terminal.await_text("Stopped")
    assert terminal.state(MODES) == "0 1 0 0"
    terminal.press("fg", "Enter")
    terminal.await_text("uftrace graph")
    walk(terminal, ("End", "0.070 us"))
    assert terminal.state(MODES) == "1 0 1 1"


def test_reading_a_long_trace_is_announced(box):
    app = box.compile("void f(void) {} int main(void) { for (int i = 0; i < 5e6; i++) f(); }")
    command = [MIXTRACE, "tui", "-d", box.record("-P.", app).directory]
    assert (
        seconds_until_shown(command, box.path, ["reading the trace", "0%", "uftrace graph: "]) > 0
    )


def test_it_says_what_keeps_it_from_starting(box, tmux):
    piped = box.mixtrace("tui", "-d", TREE)
    assert (piped.status, piped.stdout) == (1, "")
    assert "standard output is not a terminal" in piped.stderr
    for options, env, message, status in [
        ("</dev/null", "", "standard input is not a terminal", 1),
        ("", "TERM=nonesuch", "'nonesuch' is not known", 1),
        ("", "TERM=dumb", "cannot move the cursor", 1),
        ("-f nonesuch", "", "there is no field 'nonesuch'", 1),
        ("-s nonesuch", "", "there is no sort key", 255),
        ("-d nonesuch", "", "nonesuch", 255),
    ]:
        tmux.press("clear", "Enter")
        tmux.await_text("ready>", without="status")
        tmux.mixtrace(f"tui -d {TREE} {options}", env)
        assert message in tmux.await_text(f"status={status}\n").partition("$?")[2]
    assert "tui" in box.mixtrace("--version").stdout.split()
