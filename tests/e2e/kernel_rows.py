"""Reads what the kernel's side adds to the output of `replay` and `report`."""

import json
import re

SLEEP, PREEMPTION = "linux:schedule", "linux:schedule (pre-empted)"
# A stretch off the CPU takes two rows if another task has one in between.
_SPLIT = {"linux:sched-out": SLEEP, "linux:sched-out (pre-empted)": PREEMPTION}
_SCHEDULER_ROW = re.compile(r"(?:[^|]*\| )? */\* linux:(?:sched|task-).*\*/")


def is_scheduler_event(name):
    return name.startswith(("linux:sched", "linux:task-"))


def without_scheduler_frames(folded):
    """The stacks of `dump --flame-graph`, where time off the CPU is its caller's."""
    stacks = (line.rpartition(" ")[0] for line in folded.splitlines())
    return {re.sub(r";linux:schedule( \(pre-empted\))?$", "", stack) for stack in stacks}


def _on_one_row(entry, end):
    """With the columns of `end`. None unless the two rows begin and end the same call."""
    call = re.fullmatch(r"(?:.*? \| )?( *)(.*) \{( /\*.*)?", entry)
    if not call:
        return None
    result = re.fullmatch(rf"((?:.*? \| )?{call[1]})\}}( = .*;)?(?: /\* (.*?) \*/.*)?", end)
    if not result or not call[2].startswith(result[3] or ""):
        return None
    return result[1] + call[2] + (result[2] or ";") + (call[3] or "")


def without_scheduler_rows(text, merge=True):
    """The output of `replay`. With `merge`, a call with nothing else inside is one row again."""
    rows, may_merge = [], False
    for row in text.split("\n"):
        if _SCHEDULER_ROW.fullmatch(row):
            may_merge = merge and bool(rows)
            continue
        if may_merge and (merged := _on_one_row(rows[-1], row)):
            rows[-1] = merged
        else:
            rows.append(row)
        may_merge = False
    return "\n".join(rows)


def paths(trace, options=""):
    """Each call and event in `replay`, as `caller/callee/event (data)`."""
    text, found, stacks = trace.view("replay", options).stdout, [], {}
    for tid, indent, body in re.findall(r"^[^|\n]*\[ *(\d+)\] \| ( *)([^}\s].*)", text, re.M):
        stack = stacks.setdefault(tid, {})  # Open calls by their indent.
        while stack and next(reversed(stack)) >= len(indent):
            stack.popitem()
        name = body[3:-3] if body.startswith("/*") else body.partition("(")[0]
        if name != "linux:sched-in":
            stack[len(indent)] = _SPLIT.get(name, name)
            found.append("/".join(stack.values()))
    return found


def steady_paths(trace, options=""):
    """Without pre-emptions, which fall anywhere."""
    return paths(trace, f"--no-sched-preempt {options}")


def report_rows(trace, options):
    """By function."""
    rows = json.loads(trace.view("report", f"--format=json {options}").stdout)
    return {row["function"]: row for row in rows}


def kernel_calls(trace, function):
    """The names of those inside the one call of `function`, in order."""
    shown = trace.view("replay", f"-F {function} -f module").stdout
    return re.findall(r"\[kernel\] \| +([\w.]+)\(", shown)


def kernel_calls_in_uftrace(trace, function):
    """The same from uftrace's raw dump. Its replay can lose them when a thread changes CPU."""
    shown = trace.box.run("uftrace", "dump", "--no-pager", "-d", trace.directory).ok().stdout
    user, _, kernel = shown.partition("reading kernel-cpu")
    begin, end = map(float, re.findall(rf"^(\S+) .*\] {function}\(", user, re.M))
    entries = re.findall(r"^(\S+) .*\[entry\] ([\w.]+)\(", kernel, re.M)
    timed = sorted((float(time), name) for time, name in entries)
    return [name for time, name in timed if begin < time < end]
