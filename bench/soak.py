"""Traces every function of packaged programs, which must behave as they do untraced.

The last part is a long job, in which memory must stay flat.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import lammps, long_run
from bench.environment import MIXTRACE, SOURCE
from bench.measure import Command, RunFailed, measure, size_of

INPUTS = SOURCE / "bench" / "soak_inputs"
EVERYTHING = ["-P", ".@*"]
LEAST_HOOKABLE = 0.98
MOST_POINTS_OFF = 4

# Several processes of git, and those that they start. The long file makes some functions hot.
GIT_SESSION = """set -e
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000'
git init -q -b main . && git config user.name soak && git config user.email soak@localhost
cp -r "$0"/. . && seq 300000 >long && git add . && git commit -qm first
git mv longjmp moved && echo more >>lib.sh && sed -i 1d long
git commit -qam second
git gc -q && git fsck && git log --stat -p -1 && git grep -c variant"""

PROGRAMS: dict[str, Command] = {
    "python3": ["/usr/bin/python3", INPUTS / "linear_algebra.py"],
    "sqlite3": ["/usr/bin/sqlite3", "-bail", "numbers.db", f'.read "{INPUTS / "queries.sql"}"'],
    "git": ["/bin/sh", "-c", GIT_SESSION, SOURCE / "tests" / "cases"],
    "cmake": ["/usr/bin/cmake", "-P", INPUTS / "primes.cmake"],
    "clang-tidy": [
        "/usr/bin/clang-tidy",
        "--config={Checks: '-*,bugprone-*,cert-*,readability-*'}",
        SOURCE / "bench" / "calls" / "calls.c",
        "--",
    ],
    "lmp": [*lammps.melt(6, "2000"), "-screen", "none"],
}


def compare(command: Command, options: list[str], scratch: Path) -> str:
    """Each run starts in an empty directory of the same name."""
    work, data = scratch / "work", scratch / "trace.data"
    record: Command = [MIXTRACE, "record", "-d", data, *EVERYTHING, *options]
    runs = []
    for prefix in [], record:
        for leftover in work, data:
            shutil.rmtree(leftover, ignore_errors=True)
        work.mkdir()
        runs.append(measure([*prefix, *command], scratch, work))
    native, traced = runs
    if not native.stdout:
        raise RunFailed("the untraced run printed nothing to compare")
    if traced.stdout != native.stdout:
        raise RunFailed(f"it printed\n{traced.stdout[:2000]}instead of\n{native.stdout[:2000]}")
    functions = len(measure([MIXTRACE, "report", "-d", data], scratch).stdout.splitlines()[2:])
    if functions == 0:
        raise RunFailed("the trace holds no call")
    return (
        f"{functions:,} functions, {size_of(data) / 2**20:.1f} MB, "
        f"{traced.cpu:.2f} s of CPU (untraced {native.cpu:.2f} s)"
    )


def compare_while_resting(command: Command, scratch: Path) -> str:
    """A run in which no function rests would prove nothing about resting."""
    summary = compare(command, ["-t", "1ms"], scratch)
    info = (scratch / "trace.data" / "info").read_text(errors="replace")
    found = re.search(r"^rested_hooks:([1-9]\d*)$", info, re.MULTILINE)
    if not found:
        raise RunFailed("no function rested; `mixtrace doctor` tells whether perf is allowed")
    return f"{summary}, {int(found[1]):,} hooks rested"


def shares(scratch: Path) -> str:
    found = lammps.shares_of_the_loop(scratch)
    summary = ", ".join(f"{s.section} {s.ours:.1f}% (its own timer {s.own:.1f}%)" for s in found)
    if any(abs(share.ours - share.own) > MOST_POINTS_OFF for share in found):
        raise RunFailed(f"{summary}; they may differ by {MOST_POINTS_OFF} points")
    return summary


def hookable(library: str, scratch: Path) -> str:
    text = measure([MIXTRACE, "doctor", *EVERYTHING, "/usr/bin/lmp"], scratch).stdout
    found = re.search(
        rf"^\S*/{re.escape(library)}[.-].*\n(?: .*\n)*?  hookable: ([\d,]+) of ([\d,]+) ",
        text,
        re.MULTILINE,
    )
    if not found:
        raise RunFailed(f"doctor gives no figure for {library}")
    some, every = (int(number.replace(",", "")) for number in found.groups())
    summary = f"{some:,} of {every:,} functions ({some / max(every, 1):.2%})"
    if every == 0 or some / every < LEAST_HOOKABLE:
        raise RunFailed(f"{summary}; {LEAST_HOOKABLE:.0%} are required")
    return summary


def all_checks(job_seconds: int) -> dict[str, Callable[[Path], str]]:
    checks: dict[str, Callable[[Path], str]] = {}
    for name, command in PROGRAMS.items():
        checks[f"{name}, every call"] = partial(compare, command, [])
        # Second, with warm caches: in a run that is mostly planning, resting is not worthwhile.
        checks[f"{name}, -t 1ms"] = partial(compare_while_resting, command)
    checks["lmp, shares under -P. -t 1ms"] = shares
    for library in "liblammps", "libstdc++":
        checks[f"hookable in {library}"] = partial(hookable, library)
    checks["job, -P. -t 1ms"] = partial(long_run.run_long_job, job_seconds)
    return checks


def main() -> int:
    names = [*PROGRAMS, "hookable", "job"]
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(names)}")
    parser.add_argument("--seconds", type=int, default=600, help="of the job (%(default)s)")
    arguments = parser.parse_args()
    only = arguments.only or names
    if arguments.seconds < long_run.LEAST_SECONDS:
        parser.error(f"--seconds must be at least {long_run.LEAST_SECONDS}")
    if unknown := set(only) - set(names):
        parser.error(f"there is no check {min(unknown)}; choose from {', '.join(names)}")
    for name in set(only) & set(PROGRAMS):
        if not Path("/usr/bin", name).exists():
            parser.error(f"{name} is missing; run ./configure --install-deps=all")

    passed = failed = 0
    with tempfile.TemporaryDirectory(prefix="mixtrace-soak-") as scratch:
        for name, check in all_checks(arguments.seconds).items():
            if not name.startswith(tuple(only)):
                continue
            try:
                print(f"ok    {name}: {check(Path(scratch))}", flush=True)
                passed += 1
            except RunFailed as failure:
                print(f"FAIL  {name}: {failure}", flush=True)
                failed += 1
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
