"""An argument is shown with its true value or not at all, whatever the compiler has made of it."""

import re

import pytest

from support import C_COMPILERS, CXX_COMPILERS, x86_only
from value_rows import recorded_rows, rows

OUT = "<optimized out>"


def first_calls(box, options, app):
    """The arguments of each function's first call."""
    calls = {}
    for row in recorded_rows(box, f"-P. --no-libcall {options}", app):
        if call := re.match(r" +(\w+)[\w.]*\((.*)\);", row):
            calls.setdefault(call[1], call[2])
    return calls


@pytest.mark.parametrize("flags", ["-O2", "-O2 -flto -fpatchable-function-entry=5"])
@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_the_signature_follows_the_optimiser(box, compiler, flags):
    if compiler == "clang":
        flags = flags.replace("-flto", "")  # That needs a linker with a plugin.
    calls = first_calls(
        box, "-a", box.compile("optimised_arguments.c", f"-g {flags}", compiler=compiler)
    )
    assert re.fullmatch(f"({OUT}|0x[0-9a-f]{{8,}}), 1", calls.pop("split"))
    assert calls.pop("exported") in ("101, 1", f"{OUT}, 1")
    assert calls == {
        "unused_first": f"{OUT}, 1, 1.000000",
        "constants": "-7, 1, 2.500000",
        "mixed": f"{OUT}, 1, 'b', Pair{{...}}, 1.000000",
        "many": f"{OUT}, 1, 2, 3, 4, 5, 6, 7",
    }


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_numbered_arguments_are_those_of_the_source(box, compiler):
    app = box.compile("optimised_arguments.c", "-g -O2", compiler=compiler)
    specs = (
        "^unused_first@arg1,arg2;^constants@arg1/i32,arg2,fparg1;^mixed@arg4,arg5;^many@arg7,arg8"
    )
    calls = first_calls(box, f"-A '{specs}'", app)
    assert [calls[name] for name in ("unused_first", "constants", "mixed", "many")] == [
        f"{OUT}, 1",
        "-7, 1, 2.500000",
        "21, 31",
        "6, 7",
    ]


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_conditions_see_the_arguments_of_the_source(box, compiler):
    app = box.compile("optimised_arguments.c", "-g -O2", compiler=compiler)
    filters = "^unused_first@if:arg2==2;^constants@if:arg1/i32==5;^many@if:arg1==0"
    calls = box.record(f"-P. --no-libcall -F '{filters}'", app).calls()
    assert [call.name.partition(".")[0] for call in calls] == ["many", "unused_first", "many"]


@x86_only
def test_a_clone_without_debug_information_shows_only_named_registers(box):
    app = box.compile("optimised_arguments.c", "-O2")
    calls = first_calls(box, "-A ^unused_first@arg1,arg2%rdi -A exported@arg1,arg2", app)
    assert (calls["unused_first"], calls["exported"]) == (f"{OUT}, 1", "101, 1")


@x86_only
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_fortran_arguments_that_are_passed_by_value(box, optimisation):
    (box.path / "app.f90").write_text(
        """subroutine scale(x, n, total) bind(c)
          real(8), value :: x
          integer, value :: n
          real(8) :: total
          total = x * n
        end subroutine
        """
    )
    box.run("gfortran", "-g", optimisation, "-c", "app.f90", "-o", "scale.o").ok()
    app = box.compile(
        "double total; void scale(double, int, double*); int main() { scale(1.5, 4, &total); }",
        "scale.o",
    )
    assert first_calls(box, "-a", app) == {"scale": "1.500000, 4, &total"}


@pytest.mark.parametrize("compiler", CXX_COMPILERS)
def test_an_empty_class_with_member_functions_shows_as_in_uftrace(box, compiler):
    source = """#include <functional>
        struct Plain {};
        void plain(Plain, int) {}
        void compare(std::less<int>, int) {}
        template <typename F> void lambda(F, int) {}
        int main() { plain({}, 1); compare({}, 2); lambda([] {}, 3); }"""
    assert first_calls(box, "-a", box.compile(source, "-g", compiler=compiler)) == {
        "plain": "Plain{}, 1",
        "compare": "less{...}, 2",
        "lambda": "{...}, 3",
    }


def test_an_argument_beyond_the_limit_reads_as_zero(box):
    app = box.compile("void f(int n) {} int main(void) { f(5); }")
    specs = "arg1/i32,arg109,arg4000000000000/x,arg200/s,fparg109,arg2%stack+101"
    trace = box.record(f"-P f --no-libcall -A f@{specs}", app)
    assert rows(trace) == ['f(5, 0, 0, "NULL", 0.000000, 0);']
