"""A pytest plugin: what runs under emulation, and what CI has time for. See docs/aarch64.md."""

import os
import re

import pytest

# Patterns match the start of a name such as "test_cases.py::test_case[longjmp]".
CANNOT_RUN = {
    "qemu-user has no perf events, seccomp, ptrace or core dumps of the kernel's": [
        r"test_(scheduler|tracepoints|python_resting)\.py",
        r".*::test_(a_debugger_|a_core_dump_|a_bad_pointer_harms_nothing\[sandbox)",
    ],
    "qemu-user shares memory among threads alone": [r".*::test_calls_in_a_child_that_shares_"],
    "qemu-user puts the loader just above the stack": [r".*::test_a_spec_beyond_the_stack"],
    "sanitizers do not work under qemu-user": [r".*::test_sanitizer_builds", r".*\[asan-build\]"],
    "the sysroot has no HDF5, and so there is no pic": [
        r"(.*[_:])?(pic|hdf5)([_\[]|$)",
        r".*\[hdf5-",
    ],
    "qemu-user reverses the environment at each exec": [r".*::test_the_environment_is_the_users_"],
    "clang 14 cannot link a call of an ifunc at -O0": [r".*::test_registers_and_odd.*\[-O0-clang"],
    "uftrace and XRay's runtime are installed for the host alone": [
        r".*::.*(uftrace|xray)",
        r".*::test_saved_symbols_name_a_stripped_program",
    ],
    "jemalloc, tcmalloc, NumPy and Fortran are installed for the host alone": [
        r"test_memory\.py::.*(jemalloc|tcmalloc|python_frames_are_on_the_path|fortran)",
    ],
}
# Variants of the cases. qemu-user has no robust futexes, which tell that the recorder was
# killed, and no seccomp, by which perf is forbidden.
CANNOT_RUN_VARIANTS = "kill-recorder kill-recorder-spawn without-perf"

# All that may be skipped in CI; see tests/listed_skips.py.
SKIPS = {re.escape(reason): tests for reason, tests in CANNOT_RUN.items()} | {
    r"\S+: x86-64 only": [
        r".*\[(libcall-names|many-threads|odd-prologues|patch-instrumented-build|wide-values)\]"
    ],
    r"cold\S*: the compiler made no \.cold part": [r".*\[tail-calls-cold-parts\]"],
}

# The end-to-end tests of what differs between architectures.
WIDE = [
    r"test_(aarch64|other_architecture|arguments|cases|crashes|events|memory|quiet_hooks)\.py",
    r"test_(real_callers|resting|sources|stacks|tasks)\.py",
]
QUICK = [
    r"test_(aarch64|other_architecture)\.py",
    r"test_cases\.py::test_case\[(asan-build|child-processes|crash-keeps-data|deep-recursion"
    r"|dlclose-reuse|exceptions|fiber-on-local-stack|libcall-names|live-registers|longjmp"
    r"|many-threads|odd-prologues|own-malloc|patch-instrumented-build|python-script"
    r"|signal-handlers|tail-calls-cold-parts|thread-cancel-exit|time-filter|ucontext-fibers"
    r"|undisturbed-waits|wide-values)\]",
    r"test_arguments\.py::test_(floats_have|a_struct_keeps|dwarf_gives.*-O2-g\+\+)",
    r"test_crashes\.py::test_(a_fault_in_moved|the_programs_handler)",
    r"test_events\.py::test_a_probe_among",
    r"test_memory\.py::test_each_block_.*\[(-P\.)?--O2\]",
    r"test_real_callers\.py::test_each_shows",
    r"test_resting\.py::test_(planted_.*\[[16]-|a_slow_call_|a_crash_|each_slow_|a_program_that)",
    r"test_sources\.py::test_pruning_",
    r"test_stacks\.py::test_estimated_returns",
]


def pytest_addoption(parser):
    parser.addoption("--wide", action="store_true", help="more than CI has time for")


def pytest_configure():
    os.environ["CASE_EXCEPT"] = CANNOT_RUN_VARIANTS


def matches(item, patterns):
    name = item.nodeid.removeprefix("tests/e2e/")
    return any(re.match(pattern, name) for pattern in patterns)


def pytest_collection_modifyitems(config, items):
    if not (config.option.keyword or config.option.file_or_dir):
        wanted = WIDE if config.option.wide else QUICK
        config.hook.pytest_deselected(items=[item for item in items if not matches(item, wanted)])
        items[:] = [item for item in items if matches(item, wanted)]
    for item in items:
        for reason, patterns in CANNOT_RUN.items():
            if matches(item, patterns):
                item.add_marker(pytest.mark.skip(reason=reason))
