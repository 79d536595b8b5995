"""A pytest plugin: what runs under emulation, and what CI has time for. See docs/aarch64.md."""

import os
import re

import pytest

# Patterns match the start of a name such as "test_cases.py::test_case[longjmp]".
CANNOT_RUN = {
    "qemu-user has no perf events, ptrace or core dumps of the host's kind": [
        r"test_(scheduler|tracepoints)\.py",
        r".*::test_(a_debugger_|a_core_dump_)",
    ],
    "sanitizers do not work under qemu-user": [r".*::test_sanitizer_builds", r".*\[asan-build\]"],
}
# Variants of the cases. qemu-user has no robust futexes, which tell that the recorder was killed.
CANNOT_RUN_VARIANTS = "kill-recorder kill-recorder-spawn"

QUICK = [
    r"test_(aarch64|other_architecture)\.py",
]


def pytest_addoption(parser):
    parser.addoption("--everything", action="store_true", help="all that emulation can run")


def pytest_configure():
    os.environ["CASE_EXCEPT"] = CANNOT_RUN_VARIANTS


def matches(item, patterns):
    name = item.nodeid.removeprefix("tests/e2e/")
    return any(re.match(pattern, name) for pattern in patterns)


def pytest_collection_modifyitems(config, items):
    if not (config.option.everything or config.option.keyword or config.option.file_or_dir):
        config.hook.pytest_deselected(items=[item for item in items if not matches(item, QUICK)])
        items[:] = [item for item in items if matches(item, QUICK)]
    for item in items:
        for reason, patterns in CANNOT_RUN.items():
            if matches(item, patterns):
                item.add_marker(pytest.mark.skip(reason=reason))
