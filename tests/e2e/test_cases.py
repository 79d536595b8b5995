"""Runs the acceptance cases in tests/cases."""

import warnings

import pytest

from bench.environment import MIXTRACE, SOURCE

CASES = SOURCE / "tests" / "cases"


@pytest.mark.parametrize("case", sorted(check.parent.name for check in CASES.glob("*/check")))
def test_case(box, case, record_property):
    settings = {
        "TRACER": str(MIXTRACE),
        "CASE_TIMEOUT": "30",  # Other tests run at the same time.
    }
    result = box.run(CASES / case / "check", env=settings, timeout=900)
    lines = result.stdout.splitlines()
    for line in lines:
        if line.startswith("  skip"):
            record_property("skipped", line.removeprefix("  skip").strip())  # For CI's list.
            warnings.warn(f"{case}: {line.strip()}", stacklevel=1)
    if result.status == 77:
        pytest.skip(f"{case}: {lines[-1].removeprefix('SKIP: ')}")
    if result.status != 0:
        pytest.fail(result.stdout + result.stderr, pytrace=False)
