"""Reads what the kernel's side adds to the output of `replay` and `report`."""

import json
import re

SLEEP, PREEMPTION = "linux:schedule", "linux:schedule (pre-empted)"
# A stretch off the CPU takes two rows if another task has one in between.
_SPLIT = {"linux:sched-out": SLEEP, "linux:sched-out (pre-empted)": PREEMPTION}


def parse_paths(text):
    """Each call and event in the default layout of `replay`, as `caller/callee/event (data)`."""
    found, stacks = [], {}
    for tid, indent, body in re.findall(r"^[^|\n]*\[ *(\d+)\] \| ( *)([^}\s].*)", text, re.M):
        stack = stacks.setdefault(tid, {})  # Open calls by their indent.
        while stack and next(reversed(stack)) >= len(indent):
            stack.popitem()
        name = body[3:-3] if body.startswith("/*") else body.partition("(")[0]
        if name != "linux:sched-in":
            stack[len(indent)] = _SPLIT.get(name, name)
            found.append("/".join(stack.values()))
    return found


def paths(trace, options=""):
    return parse_paths(trace.view("replay", options).stdout)


def steady_paths(trace, options=""):
    """Without pre-emptions, which fall anywhere."""
    return paths(trace, f"--no-sched-preempt {options}")


def report_rows(trace, options):
    """By function."""
    rows = json.loads(trace.view("report", f"--format=json {options}").stdout)
    return {row["function"]: row for row in rows}
