"""The interpreters that the bridge is tested on, and fixtures for them."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from bench.conda import Unavailable, conda_environment

SYSTEM = Path("/usr/bin/python3")
CONDA_PACKAGES = {
    "3.7": "python=3.7",  # Too old.
    "3.8": "python=3.8",
    "3.9": "python=3.9",
    "3.10": "python=3.10",
    "3.12": "python=3.12",
    "3.13": "python=3.13.*=*_cp313",
    "3.14": "python=3.14.*=*_cp314",
    "3.14t": "python=3.14.*=*_cp314t",
    # With the tools that make compiled code, for the two ways of seeing calls that 3.11 lacks.
    "3.10+tools": "python=3.10 cython greenlet numpy",
    "3.13+tools": "python=3.13.*=*_cp313 cython greenlet nanobind numba",
}
# The system's is 3.11. The others differ from these only in offsets and opcodes.
MAIN_VERSIONS = ["3.8", "system", "3.12", "3.14", "3.14t"]
ALL_VERSIONS = [*MAIN_VERSIONS, "3.9", "3.10", "3.13"]
WITH_TOOLS = ["3.10+tools", "system", "3.13+tools"]


@dataclass
class Python:
    box: object
    program: Path
    version: str

    def write(self, source, name="run.py"):
        file = self.box.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(source))
        return file

    def trace(self, source, options="", flags=(), **how):
        """Records a script, which must behave as it does untraced."""
        return self.box.transparent(options, self.program, *flags, self.write(source), **how)

    def ask(self, *arguments):
        return self.box.run(self.program, *arguments).ok().stdout.strip()

    def build_extension(self, name, source, flags="", compiler=None):
        include = self.ask("-c", "import sysconfig; print(sysconfig.get_path('include'))")
        flags = f"-I{include} -shared -fPIC {flags}"
        self.box.compile(source, flags, compiler=compiler, name=f"{name}.so")

    def cythonize(self, name, source, flags=""):
        self.ask("-m", "cython", "-3", self.write(source, f"{name}.pyx"), "-o", "generated.c")
        self.build_extension(name, self.box.path / "generated.c", flags)


def under(trace, name):
    """The tree of the one call of that name."""
    (call,) = (call for call in trace.calls() if call.name == name)
    return str(call)


def find_python(box, version):
    if version == "system":
        return Python(box, SYSTEM, version)
    try:
        prefix = conda_environment(f"python-{version}", *CONDA_PACKAGES[version].split())
    except Unavailable as reason:
        pytest.skip(str(reason))
    return Python(box, prefix / "bin" / "python", version)


def on(*versions):
    """Runs a test with the fixture `python` on these versions alone."""
    return pytest.mark.parametrize("python", versions, indirect=True)
