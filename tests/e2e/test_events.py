"""SDT probes, read=, -W, --list-event, extern.dat and note.txt."""

import os
import re
import struct

import pytest

from support import MACHINE, Trace
from value_rows import recorded_rows, rows, uftrace_rows

SEVEN = {"x86_64": "$7", "aarch64": "7"}[MACHINE]  # As an operand in assembly.

TICK = ["tick() {", "  /* demo:tick */", "} /* tick */"]


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("events.c", "-pg -g -O0 -w")


def events_in(shown):
    return [row.strip()[3:-3] for row in shown if row.strip().startswith("/*")]


@pytest.mark.parametrize(
    ("options", "events"),
    [
        ("", []),
        ("-E demo:tick", ["demo:tick"]),
        ("-E 'demo:t.ck'", ["demo:tick", "demo:tock"]),
        ("--match glob -E '*:*' -N tock", ["demo:tick", "other:guarded"]),
        ("-E 'demo:tock;other:guarded' --no-event", ["demo:tock", "other:guarded"]),
        ("-E .:. -F tock", ["demo:tock"]),
        ("-E .:. -D3", []),
    ],
)
def test_probes_are_chosen_by_pattern_and_obey_the_filters(box, app, options, events):
    assert events_in(recorded_rows(box, options, app, "probes")) == events


def test_a_probe_among_the_instructions_that_a_hook_moves(box):
    program = box.compile("events.c", "-O2 -w -fpatchable-function-entry=1", name="optimised")
    assert recorded_rows(box, "-P. -F tick -E demo:tick", program, "probes") == TICK


def test_a_probe_survives_a_time_filter_with_its_callers(box, app):
    expected = ["main() {", "  probes() {", *(f"    {row}" for row in TICK)]
    assert recorded_rows(box, "-t 10s -E demo:tick", app, "probes")[:5] == expected
    trace = box.record("-E demo:tick", app, "probes")
    assert rows(trace, "-t 10s")[:5] == expected
    assert events_in(rows(trace, "--no-event")) == []
    assert events_in(rows(trace, "--no-event -E demo:tick")) == ["demo:tick"]


def test_probes_fire_whatever_the_program_does_with_signals(box, app):
    trace = box.transparent("-E demo:tick", app, "signals")
    assert trace.run.stdout == "handled\n" * 2
    assert events_in(rows(trace)) == ["demo:tick"] * 4


def test_the_probes_of_a_library_are_listed_and_recorded(box):
    source = "#include <sys/sdt.h>\nvoid hello(void) { STAP_PROBE1(lib, hello, 7); }"
    box.compile(source, "-shared -fPIC", name="libhello.so")
    program = box.compile(
        "void hello(void); int main() { hello(); }", "-L. -lhello -Wl,-rpath,$ORIGIN"
    )
    for option in ["--list-event"], ["-E", "list"]:
        listing = box.mixtrace(*option, program).ok().stdout.splitlines()
        assert [line for line in listing if not line.startswith("[kernel event] ")] == [
            f"[SDT event] lib:hello -4@{SEVEN}"
        ]
    assert recorded_rows(box, "--force -E lib:hello", program) == [
        "hello() {",
        "  /* lib:hello */",
        "} /* hello */",
    ]


def test_read_gives_a_sample_and_a_difference(box, app):
    options = "-F grow --no-libcall -T grow@read=proc/statm -T touch@read=page-fault"
    found = re.fullmatch(
        r"""grow\(\) \{
  /\* read:proc/statm \(vmsize=\d+KB vmrss=\d+KB shared=\d+KB\) \*/
  touch\(\) \{
    /\* read:page-fault \(major=\d+ minor=\d+\) \*/
    /\* diff:page-fault \(major=\+\d+ minor=\+(\d+)\) \*/
  \} /\* touch \*/
  /\* diff:proc/statm \(vmsize=\+(\d+)KB vmrss=\+\d+KB shared=\+\d+KB\) \*/
\} /\* grow \*/""",
        "\n".join(recorded_rows(box, options, app, "memory")),
    )
    assert 100 <= int(found[1]) < 110
    assert int(found[2]) >= 400


def test_samples_go_with_their_call_under_a_time_filter(box, app):
    options = "-F tick -F nap -T 'tick|nap@read=page-fault'"
    for shown in (
        recorded_rows(box, f"{options} -t 50ms", app, "timed"),
        rows(box.record(options, app, "timed"), "-t 50ms"),
    ):
        names = [re.search(r"[\w:-]+", row)[0] for row in shown]
        assert names == ["nap", "read:page-fault", "usleep", "diff:page-fault", "nap"]


@pytest.mark.parametrize(
    ("name", "difference"),
    [
        ("pmu-cycle", r"cycles=\+\d+ instructions=\+\d+ IPC=\d+\.\d\d"),
        ("pmu-cache", r"refers=\+\d+ misses=\+\d+ hit=-?\d+\.\d\d%"),
        ("pmu-branch", r"branch=\+\d+ misses=\+\d+ predict=-?\d+\.\d\d%"),
    ],
)
def test_hardware_counters_are_read_or_their_absence_is_explained(box, app, name, difference):
    trace = box.record(f"-F touch -T touch@read={name}", app, "memory")
    if f"WARN: read={name} is not recorded: perf_event_open" in trace.run.ok().stderr:
        assert rows(trace) == ["touch();"]
    else:
        assert re.fullmatch(rf"diff:{name} \({difference}\)", events_in(rows(trace))[1])


def test_a_watched_variable_gives_an_event_where_it_changes(box, app):
    assert recorded_rows(box, "-F watched -W var:counter -W var:flag", app, "watched") == [
        "watched() {",
        "  set();",
        "  set() {",
        "    /* watch:var (counter=ff) */",
        "  } /* set */",
        "  /* watch:var (flag=1) */",
        "  set();",
        "} /* watched */",
    ]


def test_the_cpu_is_shown_at_first_and_when_it_changes(box, app):
    cpus = sorted(os.sched_getaffinity(0))
    first, last = cpus[0], cpus[-1]
    trace = box.record(
        "-W cpu -F move_to", app, "move", last, preexec_fn=lambda: os.sched_setaffinity(0, {first})
    )
    assert rows(trace)[:2] == ["move_to() {", f"  /* watch:cpu (cpu={first}) */"]
    assert events_in(rows(trace)) == [f"watch:cpu (cpu={cpu})" for cpu in sorted({first, last})]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-E demo:nosuch", "WARN: -E demo:nosuch matched no SDT probe"),
        ("-E tick", "WARN: -E tick names no event"),
        ("-E linux:nosuch", "WARN: -E linux:nosuch matched no SDT probe"),
        ("-W var:nosuch", "the executable has no such global"),
        ("-W var:table", "it is larger than 8 bytes"),
        ("-T tick@read=faults", "Usage: ignoring -T 'tick@read=faults'"),
    ],
)
def test_an_event_that_cannot_be_had_is_reported(box, app, options, message):
    trace = box.record(f"-F tick {options}", app, "probes")
    assert message in trace.run.ok().stderr
    assert rows(trace) == ["tick();"]


def test_an_unknown_watch_point_is_an_error(box, app):
    result = box.record("-W memory", app, "probes").run
    assert result.status == 1
    assert "write cpu or var:NAME" in result.stderr


def test_the_events_of_uftraces_recordings_read_the_same(box, app):
    options = "-F probes -E demo:t.ck -W cpu -T tock@read=proc/statm,read=page-fault"
    theirs = uftrace_rows(box, options, app, "probes")
    assert len(events_in(theirs)) >= 7
    assert rows(Trace(box, box.path / "peer.data", None)) == theirs


@pytest.mark.parametrize("tracer", ["mixtrace", "uftrace"])
def test_external_data_and_notes(box, app, tracer):
    if tracer == "uftrace":
        uftrace_rows(box, "-F nap", app, "timed")
        trace = Trace(box, box.path / "peer.data", None)
    else:
        trace = box.record("-F nap", app, "timed")
    seconds, nanos = re.findall(r"(\d+)\.(\d{9})", trace.replay("-f time --no-merge"))[1]
    (trace.directory / "extern.dat").write_text(
        f"# a comment\n1.5 too early\n\nno time\n{seconds}.{nanos}\tasleep \033[2J\r\n"
        f"{int(seconds) + 100} {'x' * 2000}"
    )
    (trace.directory / "note.txt").write_text("on battery\n")
    inside = ["  usleep() {", r"/* external-data: asleep \x1b[2J */", "  } /* usleep */"]
    assert rows(trace) == ["nap() {", *inside, "} /* nap */"]
    assert events_in(rows(trace, "--no-event")) == []
    everything = [row for row in events_in(rows(trace, "--event-full")) if "external" in row]
    assert everything[::2] == ["external-data: too early", "external-data: " + "x" * 1023]
    assert "skipped 1 line of " in (warning := trace.view("replay").stderr)
    assert "extern.dat, first 'no time'; write lines such as" in warning
    assert "# extra note information\n# ======================\non battery\n" in (
        trace.view("info").stdout
    )


def test_extern_dat_is_read_as_people_save_it_or_else_named(box, app):
    trace = box.record("-F nap", app, "timed")

    def read(text, encoding="utf-8"):
        (trace.directory / "extern.dat").write_bytes(text.encode(encoding))
        shown = trace.view("replay", "--event-full")
        return re.findall(r"external-data: (.*) \*/", shown.stdout), "skipped" in shown.stderr

    for line_end in "\n", "\r\n", "\r":
        assert read(f"\ufeff# log{line_end} 1.5 one  {line_end}2\ttwo") == (["one", "two"], False)
    assert read("1,5 a decimal comma\n1.5,a spreadsheet\n") == ([], True)
    assert read("1.5 wide\n", "utf-16") == ([], True)


def test_the_events_that_only_newer_versions_of_uftrace_write(box):
    """A directory made by hand, as the description of uftrace's format has it."""
    data = box.path / "peer.data"
    data.mkdir()
    header = struct.pack("<8sIHBBQQH6x", b"Ftrace!", 4, 40, 1, 2, 0x62, 0x81, 1024)
    (data / "info").write_bytes(header + b"exename:/opt/app\ntaskinfo:tids=7\n")
    (data / "task.txt").write_text('SESS timestamp=0.000000001 pid=7 sid=a exename="/opt/app"\n')
    (data / "sid-a.map").write_text("400000-500000 r-xp 00000000 00:00 0 /opt/app\n")
    (data / "app.sym").write_text("1000 00000040 T main\n1040 00000010 T f\n2000 00000004 D n\n")
    entry, leave, event = 0, 1, 3
    records = [
        (entry, 0, 0x401000, b""),
        (event, 0, 100013, struct.pack("<Q", 0x40101F)),
        (entry, 1, 0x401040, b""),
        (event, 0, 100012, struct.pack("<QI", 0x402000, 255)),
        (event, 0, 100006, struct.pack("<QQ", 8, 12)),
        (event, 0, 100008, struct.pack("<QQ", 8, 2)),
        (event, 0, 100009, struct.pack("<QQ", 8, 1)),
        (event, 0, 100010, struct.pack("<QQ", 8, 1)),
        (event, 0, 100003, struct.pack("<qqq", -4, 0, 8)),
        (leave, 1, 0x401040, b""),
        (leave, 0, 0x401000, b""),
    ]
    with (data / "7.dat").open("wb") as file:
        for time, (kind, depth, address, payload) in enumerate(records, 10):
            word = address << 16 | depth << 6 | 5 << 3 | bool(payload) << 2 | kind
            body = struct.pack("<H", len(payload)) + payload if payload else b""
            file.write(struct.pack("<QQ", time, word) + body + bytes(-len(body) % 8))
    assert rows(Trace(box, data, None))[1:-2] == [
        "  f() { /* from main+0x1f */",
        "    /* watch:var (n=ff) */",
        "    /* diff:pmu-cycle (cycles=+8 instructions=+12 IPC=1.50) */",
        "    /* diff:pmu-cache (refers=+8 misses=+2 hit=75.00%) */",
        "    /* read:pmu-branch (branch=8 misses=1) */",
        "    /* diff:pmu-branch (branch=+8 misses=+1 predict=87.50%) */",
        "    /* diff:proc/statm (vmsize=-4KB vmrss=+0KB shared=+8KB) */",
    ]
