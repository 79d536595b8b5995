"""-A, -R, -a, callsite and --with-syms."""

import re
import shutil

import pytest

from support import CXX_COMPILERS, MACHINE, PROGRAMS, Trace, x86_only
from value_rows import recorded_rows, rows, uftrace_rows

# Where some arguments are passed.
PLACES = {
    "x86_64": {
        "extended": "fparg1/80%stack+1,fparg2/80%stack3",
        "third_float": "XMM2",
        "many": "arg1%RSI,arg1%r9,arg1%stack+2",
        "swapped": "rsi+rdi",
    },
    "aarch64": {
        "extended": "fparg1/80,fparg2/80",
        "third_float": "D2",
        "many": "arg1%X1,arg1%w5,arg1%x7",
        "swapped": "x1+x0",
    },
}[MACHINE]


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("arguments.c", "-pg -g -O0 -fno-builtin -w -lm")


@pytest.mark.parametrize(
    ("form", "numbers", "shown"),
    [
        ("", "100000 100001 -5 0xffffffff -200000", "100000 0x186a1 -5 -1 0xfffffffffffcf2c0"),
        ("/d8", "200 0x101", "-56 1"),
        ("/d16", "-2 0x1ffff", "-2 -1"),
        ("/d32", "-5 -200000", "-5 0xfffcf2c0"),
        ("/i", "-200000 200000", "-200000 200000"),
        ("/i32", "0x1fffffffe", "-2"),
        ("/u", "100000 100001", "100000 0x186a1"),
        ("/u8", "-1", "255"),
        ("/x", "0 65535", "0 0xffff"),
        ("/x16", "0x12345", "0x2345"),
        ("/o", "0 420", "0 0644"),
        ("/c", "120 0 8 10 27", r"'x' '\0' '\b' '\n' '\x1b'"),
        ("/e:mode", "0 2 11 -1", "OFF WRITE APPEND|WRITE|READ -1"),
        ("/e:mode", "16", "APPEND|WRITE|READ|OFF+0x5"),
        ("/e:uft_signal", "9", "SIGKILL"),
        ("/t8:Pt", "1", "Pt{...}"),
        ("/t0", "1", "{}"),
    ],
)
def test_each_format_of_a_number(box, app, form, numbers, shown):
    options = f"-F number -A 'number@arg1{form}' -R 'number@retval{form}'"
    assert recorded_rows(box, options, app, "number", *numbers.split()) == [
        f"number({value}) = {value};" for value in shown.split()
    ]


def test_strings_are_cut_and_stay_text(box, app):
    shown = [
        "lid",
        "",
        "NULL",
        'a\tb\\n\\b"\\',
        r"\x1b[2J\xff",
        "größe",
        "a" * 97,
        "b" * 95 + "...",
    ]
    assert recorded_rows(box, "-F text -A text@arg1/s -R text@retval/s", app, "strings") == [
        f'text("{text}") = "{text}";' for text in shown
    ]


@pytest.mark.parametrize("scenario", ["bad", "threaded", "sandbox"])
def test_a_bad_pointer_harms_nothing(box, app, scenario):
    trace = box.transparent("-F text -A text@arg1/s -R text@retval/S", app, scenario)
    low, high, cut, protected = rows(trace)
    assert low == 'text("<0x10>") = "<0x10>"s;'
    assert high.startswith('text("<0xffffffffffffffff>")')
    assert cut.startswith('text("end")')
    assert re.match(r'text\("<0x[0-9a-f]+000>"\)', protected)


@pytest.fixture(scope="module")
def stale_strings(module_box):
    return module_box.compile("stale_strings.c", "-O0 -pthread", name="stale")


@pytest.mark.parametrize(
    "how",
    [
        *("plain", "in-thread", "truncated", "blocked", "blocked-early", "ignored"),
        *("in-handler", "in-fault-handler"),
    ],
)
def test_a_string_that_was_readable_may_be_gone(box, stale_strings, how):
    trace = box.transparent("--no-libcall -P ^text$ -A text@arg1/s", stale_strings, how)
    *readable, gone = rows(trace)
    assert readable == ['text("here and now");'] * 5
    assert re.fullmatch(r'text\("<0x[0-9a-f]+003>"\);', gone)


def test_strings_of_any_length_and_alignment_are_read_whole(box):
    program = box.compile("many_strings.c", "-O0")
    options = "--no-libcall -P ^text$ -A text@arg1/s,arg2/i -R text@retval/i"
    letters = "abcdefghijklmnopqrstuvwxyz" * 5
    shown = [letters[:length] if length < 98 else letters[:95] + "..." for length in range(110)]
    expected = [f'text("{text}", {length}) = {length};' for length, text in enumerate(shown)]
    assert rows(box.transparent(options, program)) == expected * 120


def test_a_spec_beyond_the_stack_harms_nothing(box, app):
    options = "-F number -A number@arg1%stack+65535,arg60000/s,arg1/t900%stack+65000"
    assert recorded_rows(box, options, app, "number", "1") == ['number(0, "NULL", {...});']


def test_pointers_name_functions_and_variables_in_any_module(box, app):
    assert recorded_rows(box, "-F pointer -A pointer@arg1/p", app, "pointers") == [
        f"pointer({name});" for name in ("0", "0x30", "&number", "&table", "&_IO_2_1_stdout_")
    ]


def test_floats_have_a_count_of_their_own_and_stay_intact(box, app):
    trace = box.transparent(
        "-F floats --no-libcall -A mixed@arg1,fparg1,arg2,fparg2/32 -R mixed@retval/f "
        "-A single@arg1/f32 -R single@retval/f32 -R extended@retval/f80 "
        f"-A extended@{PLACES['extended']} "
        f"-A crowd@fparg8,fparg9,fparg10,fparg1%{PLACES['third_float']}",
        *(app, "floats"),
    )
    assert sorted(rows(trace)[1:-1]) == [
        "  crowd(8.000000, 9.000000, 10.000000, 3.000000);",
        "  extended(1.250000, -4.000000) = -2.750000;",
        "  mixed(1, 0.500000, 2, 0.250000) = 3.750000;",
        "  single(1.500000) = 3.000000;",
    ]


@x86_only
def test_reading_an_empty_x87_stack_raises_no_flag(box, app):
    assert box.transparent("-R .@retval/f80", app, "floats").run.stdout.endswith(" 0\n")


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("-A many@arg8,arg1,arg7", "many(8, 1, 7);"),
        (f"-A many@{PLACES['many']},arg1", "many(2, 6, 8, 1);"),
        ("-A many@arg1,arg2 -A many@arg1/x", "many(0x1, 2);"),
        ("-A many@arg1/x -A '^man@arg1/o,arg2/o'", "many(0x1, 02);"),
        ("-A '^man@arg1/o' -A 'many@arg1/x'", "many(0x1);"),
        ("--match glob -A 'm?ny@arg2;other@arg3'", "many(2);"),
        ("-A many@arg1,app -A many@libc,arg2", "many(1);"),
        ("-A many@arg1,retval -R many@arg2", "many(1);"),
        ("-T many@arg3,retval/x", "many(3) = 0xf;"),
        ("-T many@auto-args", "many(1, 2, 3, 4, 5, 6, 7, 8) = 15;"),
        ("-A many@arg8/x -A many", "many(8, 1, 2, 3, 4, 5, 6, 7);"),
        ("-R many", "many() = 15;"),
        ("-a -A many@arg2/x", "many(0x2) = 15;"),
    ],
)
def test_specs_combine_in_the_order_given(box, app, options, shown):
    assert rows(box.record(f"-F many {options}", app, "places")) == [shown]


def test_a_struct_keeps_its_bytes(box, app):
    options = f"-F couple -A couple@arg1/t16:P%{PLACES['swapped']} -R couple"
    trace = box.record(options, app, "places")
    assert rows(trace) == ["couple(P{...}) = pair{...};"]
    words = re.findall(r"^\t(\w\w) .{22}(\w\w)", trace.view("dump").stdout, re.MULTILINE)
    assert words == [("02", "01"), ("01", "02")]


@pytest.mark.parametrize(
    "item", ["-A many@arg1,arg2/z", "-A many@arg0", "-A many@arg1/d7", "-T many@arg1,arg2%rbx"]
)
def test_an_invalid_spec_costs_its_item_only(box, app, item):
    trace = box.record(f"-F many {item} -A many@arg3", app, "places")
    assert trace.run.ok().stderr.startswith(f"Usage: ignoring {item[:2]} '{item[3:]}', because")
    assert rows(trace) == ["many(3);"]


def test_what_cannot_be_recorded_is_reported(box, app):
    trace = box.record("-F large -A large -A nosuch@arg1 -R large@retval/e:Nope", app, "large")
    assert re.fullmatch(r"large\(\) = -?\d+;", rows(trace)[0])
    for warning in "more than 1,020 bytes", "-A nosuch@arg1 matched no", "e:Nope shows as a number":
        assert warning in trace.run.stderr


def without_descriptors(shown):
    return [re.sub(r"(?<=close\()\d+|(?<=WRONLY\) = )\d+", "FD", row).strip() for row in shown]


def test_library_functions_are_known_by_name(box, app):
    assert without_descriptors(recorded_rows(box, "-a -F library", app, "library")[1:-1]) == [
        'strdup("12") = "12";',
        'open("/dev/null", O_CLOEXEC|O_WRONLY) = FD;',
        "close(FD) = 0;",
        'access("/missing", R_OK|W_OK) = -1;',
        'chmod("/missing", 0644) = -1;',
        "lseek(-1, 3, SEEK_END) = -1;",
        "raise(SIGNULL) = 0;",
        'atoi("12") = 12;',
        'atof("12") = 12.000000;',
        """strchr("12", '2') = "2";""",
    ]


@pytest.mark.parametrize("compiler", CXX_COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_dwarf_gives_every_kind_of_signature(box, compiler, level):
    program = box.compile("signatures.cpp", f"-g -w {level}", compiler=compiler)
    shown = recorded_rows(box, "-P. -a -D2 --no-libcall -F main", program)
    unused = "<optimized out>" if (compiler, level) == ("clang++", "-O2") else "{...}"
    assert [row.strip() for row in shown[1:-1] if not re.match(" *(std|Owner)::", row)] == [
        "structs(Empty{}, 1, Point{...}, Reals{...}, Mixed{...}, Big{...}, 2, 0.500000);",
        f"odd(Bits{{...}}, Packed{{...}}, Box{{...}}, {unused}, 1, {{...}}, 0.500000);",
        "owners(Owner{...}, 1, Holder{...}, 2);",
        "returns_big(1) = Big{...};",
        "returns_reals(1) = Reals{...};",
        """strings("hi"s, "!", 'x', 0) = "hi!"s;""",
        "enums(kHigh, kMinus, kYes) = kHigh|kLow;",
        "narrow(1, 200, -3, -4, 70000, -5, -6) = 1;",
        "reals(1.000000, 2.000000, 3.000000, 4, 5.000000) = 7.000000;",
        "pack(1, 2.500000) = 2;",
        "Shape::area(&main::shape, 3) = 6;",
        "thrower(1);",
    ]


def test_a_clone_shows_the_constant_that_it_no_longer_gets(box):
    program = box.compile(
        """#include <stdio.h>
        static __attribute__((noinline)) int scale(int by, int n) { return printf("%d", by * n); }
        int main(int argc, char** argv) { return scale(3, argc) + scale(3, argc + 1) != 2; }""",
        "-g -O2 -fipa-cp-clone",
    )
    assert recorded_rows(box, "-P ^scale -a --no-libcall", program) == [
        f"scale(3, {n}) = 1;" for n in (1, 2)
    ]


def test_a_time_filter_keeps_the_values_of_slow_calls(box, app):
    assert recorded_rows(box, "-a -t 50ms -F slow -F quick", app, "timed") == [
        "slow(7) {",
        "  usleep(60000) = 0;",
        "} = 7; /* slow */",
    ]


def test_values_stay_with_their_calls_across_chunks_threads_and_forks(box, app):
    trace = box.record("-a -b 4k --no-libcall", app, "tasks")
    text = "\n".join(rows(trace, "--no-merge"))
    expected = [*range(20000), *range(50000, 70000)]
    assert sorted(map(int, re.findall(r"number\((\d+)\)", text))) == expected
    assert sorted(map(int, re.findall(r"= (\d+); /\* number", text))) == expected
    assert 'text("child")' in text
    # The entry is held back over several chunks, since nothing inside it is shown.
    assert "count_up(0xc350)" in "\n".join(rows(trace, "-D1"))


def test_views_of_values(box, app):
    trace = box.record("-F text -T text@arg1/s -A text@arg2/x8 -R text", app, "strings")
    assert rows(trace, "--no-args")[0] == "text();"
    assert rows(trace, "--no-merge --no-comment")[1] == '} = "lid";'
    assert rows(trace, "--color=yes")[0].endswith(' = \033[35m"lid"\033[0m;')
    info = trace.view("info").stdout
    assert (
        "# arguments           : text@arg1/s;text@arg2/x8\n# return values       : text\n" in info
    )


def test_estimated_returns_have_no_result(box, app):
    assert rows(box.record("-e -a -F quick", app, "timed"))[0] == "quick(1);"


def test_compiled_in_calls_have_no_arguments_but_library_calls_do(box):
    source = '#include <stdlib.h>\nint f(char* s) { return atoi(s); } int main() { f("7"); }'
    program = box.compile(source, "-finstrument-functions")
    trace = box.record("-F f -A .@arg1/s", program)
    assert trace.run.stdout.count("-finstrument-functions\n") == 1
    assert rows(trace) == ["f() {", '  atoi("7");', "} /* f */"]


def line_of(text):
    lines = (PROGRAMS / "arguments.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_call_sites(box, app):
    trace = box.record("--srcline -F quick -T quick@callsite,arg1", app, "timed")
    own, site = (rf"\S*arguments\.c:{line_of(text)}" for text in ("int quick", "quick(1)"))
    assert re.fullmatch(rf"quick\(1\); /\* from {site} \*/", rows(trace)[0])
    assert re.fullmatch(rf"quick\(1\); /\* {own} from {site} \*/", rows(trace, "--srcline")[0])
    assert rows(trace, "--no-callsite")[0] == rows(trace, "--no-comment")[0] == "quick(1);"

    box.run("strip", "-g", app, "-o", "bare").ok()
    shown = recorded_rows(box, "-F quick -T quick@callsite", "./bare", "timed")
    assert re.fullmatch(r"quick\(\); /\* from main\+0x[0-9a-f]+ \*/", shown[0])


@pytest.mark.parametrize(
    ("options", "scenario"),
    [
        ("-a -F many -F couple", "places"),
        ("-a -F library -N chmod", "library"),  # 0.13 shows no mode in octal.
        ("-A '^(many|couple)$@arg2/x,arg1/i8' -A many@arg2/i16,arg7 -R many -F many", "places"),
        ("-A 'mixed;single' -A extended@fparg1/80%stack+1 -F '^(mixed|extended)$'", "floats"),
        ("-A pointer@arg1/p -R pointer@retval/p -F pointer", "pointers"),
    ],
)
def test_uftrace_records_the_same_and_its_recordings_read_the_same(box, app, options, scenario):
    theirs = uftrace_rows(box, options, app, scenario)
    assert rows(Trace(box, box.path / "peer.data", None)) == theirs
    assert without_descriptors(rows(box.record(options, app, scenario))) == without_descriptors(
        theirs
    )


@pytest.mark.parametrize(
    "options", ["-R many@retval -R many@retval/f", "-A '^m[a-z]{2,3}$@arg2,arg1/x' -F many"]
)
def test_corners_of_uftraces_recordings_read_the_same(box, app, options):
    theirs = uftrace_rows(box, f"-F many {options}", app, "places")
    assert theirs != ["many();"]
    assert rows(Trace(box, box.path / "peer.data", None)) == theirs


@pytest.mark.parametrize("source", ["trace", "files", "uftrace"])
@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_saved_symbols_name_a_stripped_program(box, source, linking):
    code = "enum e { A, B }; int leaf(enum e n) { return n; } int main() { return leaf(B) - 1; }"
    program = box.compile(code, f"-pg -g {linking}")
    if source == "uftrace":
        box.run("uftrace", "record", "-a", "-d", "saved", program).ok()
    else:
        earlier = box.record("-a", program, data="saved" if source == "trace" else "earlier")
    if source == "files":
        (box.path / "saved").mkdir()
        for file in "app.sym", "app.dbg":
            shutil.copy(earlier.directory / file, box.path / "saved")
    box.run("strip", program).ok()

    trace = box.record("--no-libcall", program)
    assert "main" not in trace.tree()
    assert trace.tree("--with-syms saved -F main") == "main{leaf}"
    assert "app.c:1 */" in rows(trace, "--with-syms saved --srcline -F leaf")[0]
    assert recorded_rows(box, "--with-syms saved -a -F leaf", program) == ["leaf(B) = 1;"]

    box.run("uftrace", "record", "-d", "peer.data", "--no-sched", program).ok()
    assert (
        Trace(box, box.path / "peer.data", None).tree("--with-syms saved -F main") == "main{leaf}"
    )


def test_saved_symbols_of_another_build_or_from_nowhere_are_not_used(box):
    box.record("-P.", box.compile("void old(void) {} int main() { old(); }"), data="saved")
    trace = box.record("-P.", box.compile("void new(void) {} int main() { new(); }", "-s"))
    assert "old" not in trace.tree("--with-syms saved")
    refused = box.mixtrace("replay", "-d", trace.directory, "--with-syms", "missing")
    assert refused.status == 1
    assert "cannot use --with-syms missing: No such file" in refused.stderr
