"""Gives pyproject.toml the version, which comes from the tag."""

import subprocess
from pathlib import Path

from setuptools import setup  # type: ignore[import]

script = Path(__file__).resolve().parents[1] / "packaging" / "version"
setup(version=subprocess.check_output(["sh", script], text=True).strip())
