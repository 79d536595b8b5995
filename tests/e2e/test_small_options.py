"""The options of `record` and `replay` that have no topic of their own."""

import pytest

from bench.environment import SOURCE

SAMPLES = SOURCE / "tests" / "samples"
ADDR_NO_RANDOMIZE = 0x40000


def replay(box, sample, options):
    directory = SAMPLES / sample / "trace"
    return box.mixtrace("replay", "-d", directory, *options.split()).ok().stdout.splitlines()


def test_no_pltbind_sets_the_variable_of_the_loader(box):
    assert box.record("--force --no-pltbind", "printenv", "LD_BIND_NOT").run.stdout == "1\n"
    assert box.record("--force", "printenv", "LD_BIND_NOT").run.stdout == ""


def test_no_randomize_addr_changes_the_personality(box):
    if box.run("setarch", "-R", "true").status != 0:
        pytest.skip("this sandbox forbids personality(2)")
    run = box.record("--force --no-randomize-addr", "cat", "/proc/self/personality").run
    assert int(run.stdout, 16) & ADDR_NO_RANDOMIZE


def test_the_writers_get_their_priority_or_say_why_not(box):
    trace = box.record(
        "-P. --num-thread 2 --rt-prio 3", box.compile("void f(void) {} int main(void) { f(); }")
    )
    assert trace.tree() == "main{f}"
    allowed = box.run("chrt", "-f", "3", "true").status == 0
    assert ("--rt-prio has no effect" not in trace.run.stderr) == allowed


def test_debug_domain_turns_debug_messages_on(box):
    app = box.compile("int main(void) {}")
    assert "app: 1 hooked" in box.record("-q -P main --debug-domain dynamic:2", app).run.stderr
    assert box.record("-q -P main", app).run.stderr == ""


def test_flat_numbers_the_records(box):
    assert replay(box, "tree", "--flat -F atoi") == [
        "",
        "[0] ==> 11691/0: ip (atoi), time (398724718302)",
        "[1] <== 11691/0: ip (atoi), time (398724722739:4437)",
    ]


def test_column_view_and_task_newline_set_tasks_apart(box):
    plain = replay(box, "shapes", "-f tid --no-merge")[1:]
    tasks = [row[:10] for row in plain]
    order = list(dict.fromkeys(tasks))
    assert len(order) == 3
    assert replay(box, "shapes", "-f tid --no-merge --column-view --column-offset 3")[1:] == [
        row[:13] + " " * 6 * order.index(row[:10]) + row[13:] for row in plain
    ]
    spaced = replay(box, "shapes", "-f tid --no-merge --task-newline")[1:]
    blank = " " * 10 + " | "
    assert [row for row in spaced if row != blank] == plain
    assert spaced.count(blank) == sum(a != b for a, b in zip(tasks, tasks[1:], strict=False))
