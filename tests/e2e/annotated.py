"""What the tests of regions share."""

import json

from bench.environment import SOURCE
from support import PROGRAMS

INCLUDE = f"-I{SOURCE / 'include'}"
MANY = 50_000
ODD = '<b>"odd",\\x1b[31m'


def build_annotated(box, flags="-O0", **how):
    return box.compile("annotated.c", f"{flags} {INCLUDE} -pthread -lm", **how)


def line_of(text):
    lines = (PROGRAMS / "annotated.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def rows(trace, options=""):
    return json.loads(trace.view("report", f"--regions --format=json {options}").stdout)


def by_name(trace, options=""):
    return {row["name"]: row for row in rows(trace, options)}


def counts(trace, options=""):
    return {row["name"]: row["count"] for row in rows(trace, options)}
