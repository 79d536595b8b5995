"""CI fails on a skip that is not listed, and a user's `make check` does not."""

import re
import sys

import pytest

from bench.environment import SOURCE

# In a file of this name, and only there, "aarch64 only" is a listed reason.
LISTED = "test_aarch64.py"
CI = ["-p", "tests.listed_skips"]
SKIPS = {
    "call": "def test(): pytest.skip('{}')",
    "mark": "@pytest.mark.skip(reason='{}')\ndef test(): pass",
    "module": "pytest.skip('{}', allow_module_level=True)",
    "variant": "def test(record_property): record_property('skipped', '{}')",
}


def run(box, files, *options):
    """The exit status, and the files that have failed."""
    for name, source in files.items():
        (box.path / name).write_text(f"import pytest\n{source}\n")
    (box.path / "test_passing.py").write_text("def test(): pass")
    env = {"PYTHONPATH": str(SOURCE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = box.run(sys.executable, "-m", "pytest", "-ra", *options, env=env)
    return result.status, re.findall(r"^(?:FAILED|ERROR) (\w+\.py)", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("kind", SKIPS)
def test_a_skip_fails_in_ci_unless_its_test_and_its_reason_are_listed(box, kind):
    listed, other = SKIPS[kind].format("aarch64 only"), SKIPS[kind].format("gcc is missing")
    assert run(box, {LISTED: listed}, *CI) == (0, [])
    status, failed = run(box, {LISTED: other, "test_other.py": listed}, *CI)
    assert status != 0 and failed == [LISTED, "test_other.py"]
    assert run(box, {}) == (0, [])


def test_an_expected_failure_is_a_skip_too(box):
    source = "@pytest.mark.xfail\ndef test(): assert False"
    assert run(box, {LISTED: source}, *CI) == (1, [LISTED])
