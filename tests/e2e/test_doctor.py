"""`doctor` says what `record` would do, and what stands in its way."""

import os
import random
import re

import pytest

from support import PROGRAMS


def test_it_agrees_with_record_and_does_not_run_the_program(box):
    app = box.compile("slow_places.c", "-O0")
    text = box.mixtrace("doctor", "-P.", "-t", "1ms", app).ok().stdout
    assert not (box.path / "uftrace.data").exists()
    figures = r"(\d+)(?: functions)? hooked, (\d+) pruned, (\d+) skipped"
    summary = box.record("-P. -t 1ms", app).run.stderr
    assert re.search(figures, text).groups() == re.search(figures, summary).groups()
    assert re.search(r"2 pruned, each because.*\n +tiny\n +tiny_caller\n", text)
    assert "libc.so.6" in text.partition("Not selected")[2]

    noisy = """#include <stdio.h>
    __attribute__((constructor)) int main(void) { fopen("ran", "w"); }"""
    box.mixtrace("doctor", "-P.", box.compile(noisy)).ok()
    assert not (box.path / "ran").exists()


def test_it_gives_the_reason_for_a_skipped_function(box):
    source = f"""#include "{PROGRAMS}/scenario.h"
    #include "testing/assembly.h"
    ASSEMBLY_FUNCTION(again, COUNT_DOWN_FROM_ENTRY);
    int main(void) {{}}"""
    text = box.mixtrace("doctor", "-P.", box.compile(source)).ok().stdout
    assert re.search(r"1 skipped, each because it loops back.*\n +again\n", text)


@pytest.mark.parametrize(
    "flags, options, status, words",
    [
        ("-static", "-P.", 1, "without -static"),
        ("-s", "-P.", 0, "unstripped"),
        ("", "", 1, "add -P."),
        ("", "-P. --srcline", 0, "with -g"),
        ("", "-P nosuch", 0, "matched no function"),
        ("", "-P. -d /nonexistent/data", 1, "with -d"),
    ],
)
def test_obstacles_come_with_their_remedy(box, flags, options, status, words):
    result = box.mixtrace("doctor", *options.split(), box.compile("call_tree.c", flags))
    assert result.status == status and words in result.stdout


def test_permissions(box, call_tree):
    call_tree.chmod(0o644)
    assert "chmod +x" in box.mixtrace("doctor", "-P.", call_tree).stdout
    if os.geteuid() == 0 and not os.statvfs(call_tree).f_flag & os.ST_NOSUID:
        os.chown(call_tree, 65534, 65534)
        call_tree.chmod(0o4755)
        assert "setuid" in box.mixtrace("doctor", "-P.", call_tree).stdout


def test_a_script_without_its_first_line(box):
    (box.path / "script").write_text("echo hello\n")
    (box.path / "script").chmod(0o755)
    assert "#! line" in box.mixtrace("doctor", "-P.", "./script").stdout


def test_a_missing_library_is_named(box):
    library = box.compile("void gone(void) {}", "-shared -fPIC", name="libgone.so")
    app = box.compile("void gone(void); int main(void) { gone(); }", "-L. -lgone")
    library.unlink()
    assert re.search("libgone.*LD_LIBRARY_PATH", box.mixtrace("doctor", "-P.", app).stdout)


def test_a_malformed_program_never_crashes_the_planner(box):
    original = box.compile("conventions.c", "-O1 -g -lm").read_bytes()
    damaged = box.path / "damaged"
    chance = random.Random(3)
    for _ in range(60):
        content = bytearray(
            original[: chance.choice([len(original), chance.randrange(len(original))])]
        )
        for _ in range(chance.choice([4, 40, 400])):
            content[chance.randrange(len(content))] = chance.choice([0, 255, chance.randrange(256)])
        damaged.write_bytes(content)
        damaged.chmod(0o755)
        result = box.mixtrace("doctor", "-P.", "-t", "1ms", "--srcline", damaged)
        assert result.status in (0, 1) and "be recorded" in result.stdout, result.stderr
