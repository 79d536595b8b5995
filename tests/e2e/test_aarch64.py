"""What only aarch64 has. `make check-aarch64` runs these on another machine."""

import re
import signal
import struct

import pytest

from bench.environment import SOURCE
from support import ARCH, EMULATED, MACHINE
from value_rows import rows

pytestmark = pytest.mark.skipif(MACHINE != "aarch64", reason="aarch64 only")
emulated_only = pytest.mark.skipif(not EMULATED, reason="needs qemu-user")

TESTING = ARCH / "testing"
TREE = "main{load{leaf} work{nap{usleep} leaf} printf}"
PROTECTED = "-mbranch-protection=standard"
GUARDED = f"{PROTECTED} -nostartfiles -Wl,-z,force-bti"
# At the lowest address, and with 300 MiB of data above it.
CROWDED = "-DCROWDED -fno-pie -no-pie -Wl,-Ttext-segment=0x10000"
NEAR_ONLY = ["only_returns", "loops_to_second"]


def build(box, source, flags):
    return box.compile(TESTING / source, f"-I{SOURCE} {flags}")


def has_bti(box):
    source = "#include <sys/auxv.h>\nint main() { return !(getauxval(AT_HWCAP2) & HWCAP2_BTI); }"
    return box.run(box.compile(source, name="probe")).status == 0


@pytest.mark.parametrize("protection", ["", GUARDED], ids=["plain", "guarded"])
@pytest.mark.parametrize("place", ["", CROWDED], ids=["near", "far"])
def test_every_relative_instruction_can_move(box, place, protection):
    app = build(box, "entries.c", f"-O1 {TESTING}/entries.S {place} {protection}")
    entries = re.findall(r"X\((\w+)\)", (TESTING / "entries.c").read_text())
    expected = dict.fromkeys(entries, 4) | {"with_cbz": 8, "main": 1, "without_pad": 1}
    expected["printf"] = 4 * len(entries)
    for name in NEAR_ONLY if place else []:
        del expected[name]
    for options in "-P.", "-P. -e":
        trace = box.transparent(options, app)
        assert trace.counts() == expected
        assert ("2 functions in app cannot be traced" in trace.run.stderr) == bool(place)


def test_patched_pages_stay_guarded(box):
    if not has_bti(box):
        pytest.skip("this processor has no BTI")
    app = build(box, "entries.c", f"{TESTING}/entries.S {GUARDED}")
    trace = box.transparent("-P.", app, "call-without-pad", status=128 + signal.SIGILL)
    assert re.search(r"SIGILL.*\n +#0 +without_pad", trace.run.stderr)


@pytest.mark.parametrize(
    "compiler, flags, options",
    [
        ("gcc", f"{PROTECTED} -pg", ""),
        ("gcc", f"{PROTECTED} -fpatchable-function-entry=2", "-P."),
        ("gcc", "-fpatchable-function-entry=7,2", "-P."),
        ("gcc", "-mbranch-protection=pac-ret+leaf+b-key", "-P. -e"),
        ("gcc", "-fno-plt -pg", ""),
        ("gcc", "-mcmodel=tiny -s -rdynamic", "-P."),
        ("clang", f"{PROTECTED} -march=armv8.5-a -pg", ""),
    ],
)
def test_every_kind_of_build_gives_the_same_tree(box, compiler, flags, options):
    app = box.compile("call_tree.c", f"-O0 {flags}", compiler=compiler)
    assert box.transparent(options, app).tree("-F main") == TREE


def test_signed_return_addresses_unwind(box):
    flags = f"-O1 {PROTECTED} -pthread -rdynamic -fnon-call-exceptions"
    app = box.compile("unwinding.cpp", flags)
    for scenario in "through_c", "forced_unwinding", "from_a_signal":
        assert box.transparent("-P.", app, scenario).counts()["cleanup"] > 0
    box.transparent("-P.", app, "own_stack")


def test_a_crash_shows_callers_whose_return_addresses_are_signed(box):
    app = box.compile("dying.c", f"-O0 {PROTECTED} -pthread")
    text = box.record("-P main", app, "segv_under_the_c_library").run.stderr
    assert re.search(r"#0 +compare.*#\d+ +segv_under_the_c_library.*#\d+ +main", text, re.DOTALL)


# Only in streaming mode does qemu-user discard registers at a system call, as Linux always does.
@pytest.mark.parametrize("unit", ["neon", "sve", "sme"])
def test_vector_registers_survive_hooks_that_make_system_calls(box, unit):
    app = build(box, "vectors.c", "-O1 -pthread")
    if box.run(app, unit).status == 77:
        pytest.skip(f"this processor has no {unit}")
    for options in "-b 4k", "-T harmless@read=page-fault":
        trace = box.transparent(f"-P harmless --no-libcall {options}", app, unit)
        assert trace.counts()["harmless"] == 2000


@emulated_only
def test_a_processor_without_any_extension(box):
    app = build(box, "entries.c", f"{TESTING}/entries.S {GUARDED}")
    trace = box.transparent("-P.", app, env={"QEMU_CPU": "cortex-a53"})
    assert trace.counts()["with_bl"] == 4 and "not made" not in trace.run.stderr


@emulated_only
def test_pages_of_64_kib(box):
    pages = {"QEMU_PAGESIZE": "65536"}
    source = """#include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void leaf(void) { printf("%d\\n", getpagesize()); }
        int main(void) { if (fork() != 0) wait(0); leaf(); }"""
    trace = box.transparent("-P '.@*' -b 4k", box.compile(source), env=pages)
    assert trace.run.stdout == "65536\n" * 2 and "not made" not in trace.run.stderr
    assert trace.counts()["leaf"] == 2
    far = build(box, "entries.c", f"{TESTING}/entries.S {CROWDED}")
    assert box.transparent("-P.", far, env=pages).counts()["with_bl"] == 4


def test_the_corners_of_the_calling_convention(box):
    trace = box.record("-P. -U '^__' -a --no-libcall", build(box, "values.c", "-O1 -g"))
    assert [row.strip() for row in rows(trace)[1:-1]] == [
        "floats(Floats{...}, 4.000000) = Floats{...};",
        "doubles(1.000000, Doubles{...}, Doubles{...}, 10.000000);",
        "large(Large{...}, 4) = Large{...};",
        "wide(1, {...}, 3);",
        "crowded(1, 2, 3, 4, 5, 6, 7, Pair{...}, 10);",
        "quad(-1234.500000) = -308.625000;",
    ]
    dumped = re.findall(r"(?m)^\t((?:\w\w +)*\w\w) *$", trace.view("dump").stdout)
    assert bytes.fromhex(" ".join(dumped)) == b"".join(
        [
            struct.pack("6f", 1, 2, 3, 5, 2, 3),
            struct.pack("8d", *range(2, 10)),
            struct.pack("6q", 1, 2, 3, 1, 2, 4),
            struct.pack("4q", 2, 0, 8, 9),
        ]
    )
