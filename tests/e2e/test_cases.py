"""Runs the acceptance cases in tests/cases."""

import warnings

import pytest

from bench.environment import MIXTRACE, SOURCE

CASES = SOURCE / "tests" / "cases"
ALL = "all"

# What needs a feature that mixtrace lacks: (case, variant or ALL, the feature).
PENDING = [
]


def pending(case):
    return [variant for name, variant, _ in PENDING if name == case]


def parameters():
    for check in sorted(CASES.glob("*/check")):
        if ALL not in pending(check.parent.name):
            yield check.parent.name
    for case, variant, feature in PENDING:
        skip = pytest.mark.skip(reason=f"{case} ({variant}) needs {feature}")
        yield pytest.param(case, marks=skip, id=f"{case}:{variant}")


@pytest.mark.parametrize("case", parameters())
def test_case(box, case):
    settings = {
        "TRACER": str(MIXTRACE),
        "CASE_EXCEPT": " ".join(pending(case)),
        "CASE_TIMEOUT": "30",  # Other tests run at the same time.
    }
    result = box.run(CASES / case / "check", env=settings, timeout=900)
    if result.status == 77:
        pytest.skip(f"{case}: {result.stdout.strip()}")
    if result.status != 0:
        pytest.fail(result.stdout + result.stderr, pytrace=False)
    for line in result.stdout.splitlines():
        if line.startswith("  skip"):
            warnings.warn(f"{case}: {line.strip()}", stacklevel=1)
