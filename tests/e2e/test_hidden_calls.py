"""A function that could not be hooked is named where it can hide a slow call."""

import pytest

from support import MACHINE

# Each loops back to its first instruction. There are enough other functions that none is named for
# being one of a few.
LOOP = {"x86_64": "dec %rdi; jnz {0}; ret", "aarch64": "subs x0, x0, 1; b.ne {0}; ret"}[MACHINE]
SOURCE = "".join(
    f'asm(".text; .globl {name}; .type {name}, %function; {name}: .cfi_startproc;"\n'
    f'    "{LOOP.format(name)}; .cfi_endproc; .size {name}, . - {name}");\n'
    f"void {name}(long);\n"
    for name in ("slow_loop", "quick_loop", "unused_loop")
) + "".join(f"void other{number}(void) {{}}\n" for number in range(9))


@pytest.fixture(scope="module")
def app(module_box):
    main = """
        void run(long count) { slow_loop(count); }
        void never(void) { unused_loop(1); }
        int main(int argc) { quick_loop(10); run(argc > 1 ? 100000000 : 10); }"""
    return module_box.compile(SOURCE + main, "-O0 -w")


def said(trace):
    return trace.view("report").stderr, trace.view("info").stdout


def test_samples_tell_which_one_was_slow(box, app):
    for text in said(box.transparent("-P. -t 1ms", app, "long")):
        assert "slow calls of slow_loop in app may be missing" in text
        assert "quick_loop" not in text


def test_nothing_is_said_if_none_was(box, app):
    for text in said(box.transparent("-P. -t 1ms", app)):
        assert "_loop" not in text


@pytest.mark.parametrize("options", ["", "-A run@arg1 -R run@retval", "-t 1ms --no-samples"])
def test_without_samples_a_long_stretch_in_its_caller_tells(box, app, options):
    for text in said(box.transparent(f"-P. {options}", app, "long")):
        assert "self time of run in app may hide slow calls of slow_loop, which" in text
        assert "unused_loop" not in text


NAP = {
    "x86_64": "push %rdi; .cfi_adjust_cfa_offset 8; call rest; pop %rdi; .cfi_adjust_cfa_offset -8;"
    " dec %rdi; jnz nap; ret",
    "aarch64": "stp x0, x30, [sp, -16]!; .cfi_adjust_cfa_offset 16; .cfi_offset 30, -8; bl rest;"
    " ldp x0, x30, [sp], 16; .cfi_adjust_cfa_offset -16; .cfi_restore 30;"
    " subs x0, x0, 1; b.ne nap; ret",
}[MACHINE]


@pytest.mark.parametrize("options", ["", "-t 1ms", "-t 1ms --no-libcall", "-t 1ms --no-samples"])
def test_one_that_sleeps_is_named(box, options):
    source = f"""
        asm(".text; .globl nap; .type nap, %function; nap: .cfi_startproc; {NAP};"
            ".cfi_endproc; .size nap, . - nap");
        void rest(void) {{ usleep(20000); }}
        int main(void) {{ nap(1); return 0; }}"""
    for text in said(box.transparent(f"-P. {options}", box.compile(SOURCE + source, "-O0 -w"))):
        assert "slow calls of nap in app may be missing" in text
        assert "_loop" not in text
