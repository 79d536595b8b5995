"""A pytest plugin for CI: a skip fails unless it is on a list, so no test can stop running unseen.

A list maps a reason to the tests that may give it. Both are patterns that match from the start,
the latter in a name such as "test_cases.py::test_case[longjmp]". The reason of a case, or of
one of its variants, begins with that one's name.
"""

import re
from collections.abc import Generator
from typing import Any

import pytest

from tests.aarch64 import selection

# For `make check` as root on x86-64, after ./configure --install-deps. Nothing here is for want of
# a package.
NATIVE = {
    "aarch64 only": [r"test_aarch64\.py"],
    "needs qemu-user": [r"test_aarch64\.py"],
    # These depend on the processor, the kernel or the load of the machine that CI gets.
    r"\S+: this CPU has no avx": [r".*\[wide-values\]"],
    r"\S+: (the machine is too unsteady|no variant could run)": [
        r".*\[python-(builtin|loop)-skew\]"
    ],
    "the kernel gave no huge pages": [r".*::test_a_call_that_only_faults_in_huge_pages"],
    "this kernel has function_graph": [r"test_tracepoints\.py"],
}


def reasons_for_skips(report: pytest.TestReport | pytest.CollectReport) -> list[str]:
    reasons = []
    if report.skipped:
        # A tuple, but for an expected failure.
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "it is marked xfail"
        reasons.append(reason.removeprefix("Skipped: "))
    if report.when == "call":
        reasons += [str(value) for name, value in report.user_properties if name == "skipped"]
    return reasons


def judge(config: pytest.Config, report: pytest.TestReport | pytest.CollectReport) -> None:
    is_emulated = config.pluginmanager.is_registered(selection)
    allowed, file = (selection.SKIPS, selection.__file__) if is_emulated else (NATIVE, __file__)
    unlisted = [
        reason
        for reason in reasons_for_skips(report)
        if not any(
            re.match(pattern, reason) and selection.matches(report, tests)
            for pattern, tests in allowed.items()
        )
    ]
    if unlisted and not report.failed:
        report.outcome = "failed"
        vars(report).pop("wasxfail", None)  # With it, pytest would not count the failure.
        report.longrepr = (
            f"an unlisted skip: {'; '.join(unlisted)}\n"
            f"Have ./configure --install-deps provide what it needs, or list it in {file}."
        )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    judge(item.config, (yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    judge(collector.config, (yield).get_result())
