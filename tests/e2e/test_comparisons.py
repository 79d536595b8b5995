"""report --diff, and the listings of info."""

import csv
import json
import re
import struct

import pytest

from bench.environment import SOURCE

SAMPLES = SOURCE / "tests" / "samples"
NAMES = ["main", "grows", "shrinks", "goes", "comes"]


def write_recording(directory, calls):
    """In uftrace's format: main, which lasts 100 us and makes these (name, nanoseconds) calls."""
    directory.mkdir()
    header = b"Ftrace!\0" + struct.pack("<IHBBQQH6x", 4, 40, 1, 2, 0x62, 0x89, 1024)
    text = f"exename:/opt/app\ncmdline:make {directory.name}\n"
    text += "taskinfo:lines=2\ntaskinfo:nr_tid=1\ntaskinfo:tids=7\n"
    (directory / "info").write_bytes(header + text.encode())
    (directory / "task.txt").write_text(
        'SESS timestamp=0.000000001 pid=7 sid=0123456789abcdef exename="/opt/app"\n'
        "TASK timestamp=0.000000002 tid=7 pid=7\n"
    )
    (directory / "sid-0123456789abcdef.map").write_text(
        "400000-500000 r-xp 00000000 00:00 0 /opt/app\n"
        "7ffc1f837000-7ffc1f858000 rw-p 00000000 00:00 0 [stack]\n"
    )
    symbols = [f"{0x1000 + 16 * i:016x} T {name}\n" for i, name in enumerate(NAMES)]
    (directory / "app.sym").write_text("".join(symbols) + f"{0x1050:016x} ? __sym_end\n")

    def record(time, name, is_exit):
        address = 0x401000 + 16 * NAMES.index(name)
        return struct.pack("<QQ", time, address << 16 | (name != "main") << 6 | 0x28 | is_exit)

    records, now = [record(1000, "main", 0)], 1000
    for name, duration in calls:
        records += [record(now, name, 0), record(now + duration, name, 1)]
        now += duration
    (directory / "7.dat").write_bytes(b"".join([*records, record(101_000, "main", 1)]))


@pytest.fixture
def diff(box):
    write_recording(box.path / "a", [("grows", 1000), ("shrinks", 40_000), ("goes", 500)])
    write_recording(
        box.path / "b", [("grows", 2000), ("grows", 18_000), ("shrinks", 10_000), ("comes", 700)]
    )
    return lambda *options: box.mixtrace("report", "-d", "a", "--diff", "b", *options)


def order(result):
    return [line.split()[-1] for line in result.ok().stdout.splitlines()[7:]]


def test_a_difference_is_the_other_minus_the_base(diff):
    assert diff().ok().stdout == (
        "#\n# uftrace diff\n#  [0] base: a\t(from make a)\n#  [1] diff: b\t(from make b)\n#\n"
        "    Total time     Self time         Calls   Function\n"
        "   ===========   ===========   ===========   ====================\n"
        "    -30.000 us    -30.000 us            +0   shrinks\n"
        "    +19.000 us    +19.000 us            +1   grows\n"
        "     +0.700 us     +0.700 us            +1   comes\n"
        "     -0.500 us     -0.500 us            -1   goes\n"
        "          0 us    +10.800 us            +0   main\n"
    )


@pytest.mark.parametrize("policy", ["compact", "percent", "full", "full,percent", "no-abs,percent"])
@pytest.mark.parametrize("fields", ["total,self,call", "self-min,size"])
def test_each_policy_has_the_layout_of_uftrace(diff, box, policy, fields):
    options = ["--diff-policy", policy, "-f", fields, "--color=yes"]  # Uncoloured, its signs lie.
    theirs = box.run("/usr/bin/uftrace", "report", "-d", "a", "--diff", "b", *options).ok().stdout
    assert diff(*options[:-1]).ok().stdout == re.sub(r"\033\[\d+m", "", theirs)
    assert diff(*options[:-1]).stdout == re.sub(r"\033\[\d+m", "", diff(*options).stdout)
    painted = r"\033\[([1-9]\d*)m *([-+][\d.]+)"
    assert re.findall(painted, diff(*options).stdout) == re.findall(painted, theirs)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--diff-policy no-abs", "grows comes main goes shrinks"),
        ("--sort-column 0", "main shrinks grows goes comes"),
        ("--sort-column 1", "main grows shrinks comes goes"),
        ("-s func", "comes goes grows main shrinks"),
        ("-s call,self", "grows comes goes shrinks main"),
        ("-N grows -t 1us", "shrinks main"),
    ],
)
def test_sorting_and_filters_reach_both_sides(diff, options, expected):
    assert order(diff(*options.split())) == expected.split()


def test_deviations_differ_by_points(diff):
    grows = next(line for line in diff("--avg-total").ok().stdout.splitlines() if "grows" in line)
    assert grows == "     +9.000 us     +1.000 us    +17.000 us     +56.57%pt   grows"
    assert diff("-f", "all").ok().stdout.splitlines()[6].count("   ===========") == 13


def test_programs_get_both_sides(diff):
    rows = json.loads(diff("--format=json", "-f", "total").ok().stdout)
    assert rows[0] == {
        "function": "shrinks",
        "base_total_ns": 40_000,
        "other_total_ns": 10_000,
        "diff_total_ns": -30_000,
    }
    table = list(csv.DictReader(diff("--format=csv").ok().stdout.splitlines()))
    assert table[1]["diff_calls"] == "1"


def test_a_bad_comparison_prints_no_table(diff):
    for options, status, message in [
        (["--diff", "nowhere"], 255, "nowhere"),
        (["--diff-policy", "procent"], 1, "did you mean 'percent'"),
        (["--sort-column", "3"], 1, "--sort-column"),
        (["-f", "cpu-mask"], 1, "cannot compare"),
    ]:
        result = diff(*options)
        assert (result.status, result.stdout) == (status, "")
        assert message in result.stderr


def test_symbols_come_from_the_recording_of_uftrace(box):
    text = box.mixtrace("info", "--symbols", "-d", SAMPLES / "tree" / "trace").ok().stdout
    assert text.startswith(
        "Normal symbols\n==============\n[ 0] 0x37c: __abi_tag (size: 32)\n[10] "
    )
    assert "(size: 1)\n\n\nDynamic symbols\n===============\n[ 1] 0x658: __libc_start_main" in text
    assert text.endswith("[ 9] 0x1070: usleep (size: 16)\n")


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_symbols_of_our_own_recording_are_those_that_uftrace_finds(box, flags):
    app = box.compile("call_tree.c", f"-O0 -pg {flags}")
    box.run("/usr/bin/uftrace", "record", "-d", "theirs", app, timeout=60).ok()
    theirs = box.run("/usr/bin/uftrace", "info", "-d", "theirs", "--symbols").ok().stdout
    trace = box.record("", app)

    def chosen(text):
        return re.findall(r"0x\w+: (?:leaf|main|usleep|printf) .*|^\w+ symbols", text, re.M)

    assert len(chosen(theirs)) == 6
    assert chosen(trace.view("info", "--symbols").stdout) == chosen(theirs)
    for file in trace.directory.glob("*.sym"):
        file.unlink()
    assert chosen(trace.view("info", "--symbols").stdout) == chosen(theirs)
    app.unlink()
    partial = trace.view("info", "--symbols")
    assert ": leaf (size" in partial.stdout
    assert "missing or has changed" in partial.stderr


def test_the_system_is_described_without_a_recording(box):
    lines = box.mixtrace("info", "--system").ok().stdout.splitlines()
    assert all(line[20:22] == ": " for line in lines)
    labels = [line[:20].rstrip() for line in lines]
    assert labels[labels.index("number of cpus") :][:5] == [
        "number of cpus",
        "memory info",
        "kernel version",
        "hostname",
        "distro",
    ]
