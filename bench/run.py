"""What tracing costs, against native runs and against a peer, all measured in this one run.

Times are medians of interleaved repeats, after a run that warms the caches.
The status is 1 if a required figure is missed, or if mixtrace changes a program's output.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import (
    growth,
    io_calls,
    jobs,
    limits,
    memory,
    messages,
    overhead,
    python_calls,
    values,
    viewers,
)
from bench.conda import Unavailable
from bench.environment import MIXTRACE, WORKLOADS
from bench.measure import Command, Run, RunFailed, measure, print_table, progress, size_of
from bench.rows import Row, Tracer, expect_same
from bench.screen import seconds_until_shown

USUAL_REPEATS = 5
LONGEST_SECONDS = 60  # Four such runs on one core still end before they are taken to hang.
ROUNDS_OF_CALLS = 4_000_000  # Each is one call of inner and two of leaf.


@dataclass(frozen=True)
class Bench:
    scratch: Path
    ours: Tracer
    peer: Tracer | None
    repeats: int
    long_runs: overhead.Choices

    def _all_calls(self, tracer: Tracer, command: Command, native: Run) -> tuple[float, float]:
        """The CPU time of record, and the wall time of report."""
        record, report = tracer.record(["-P."], command), tracer.report()
        expect_same(native, record, f"calls under {tracer.program}")
        for name, count in ("inner", ROUNDS_OF_CALLS), ("leaf", 2 * ROUNDS_OF_CALLS):
            if not re.search(rf" {count}  {name}$", report.stdout, re.MULTILINE):
                raise RunFailed(f"{tracer.program} lost calls of {name}\n{report.stdout}")
        return record.cpu, report.wall

    def values(self, case: str) -> Row:
        tracers = [self.ours, self.peer] if self.peer else [self.ours]
        programs = [tracer.program for tracer in tracers]
        cost = values.nanoseconds_per_call(programs, case, self.scratch, self.repeats)
        return Row(
            f"values, -a with {case}: CPU over the peer's",
            cost[0] / cost[1] if self.peer else None,
            "1" if self.peer else "-",
            ", peer ".join(f"{value:.0f} ns" for value in cost) + " a call",
            at_most=0.5,
        )

    def first_screen(self) -> Row:
        rounds = 20_000_000 // 3 + 1
        tracers = [self.ours, self.peer] if self.peer else [self.ours]
        for tracer in tracers:
            tracer.record(["-P."], [WORKLOADS / "calls", str(rounds)])

        def seconds(tracer: Tracer) -> float:
            texts = [f"({2 * rounds})", "leaf", "uftrace graph: "]
            command: Command = [tracer.program, "tui", "-d", tracer.data]
            return seconds_until_shown(command, self.scratch, texts)

        runs = [[seconds(tracer) for tracer in tracers] for _ in range(self.repeats)]
        times = [median(column) for column in zip(*runs, strict=True)]
        return Row(
            "tui, first screen: times faster than the peer",
            times[1] / times[0] if self.peer else None,
            "1" if self.peer else "-",
            ", peer ".join(f"{value:.3f} s" for value in times) + f", {3 * rounds:,} calls",
            at_least=10,
        )

    def calls(self) -> list[Row]:
        command = [str(WORKLOADS / "calls"), str(ROUNDS_OF_CALLS)]
        count = 3 * ROUNDS_OF_CALLS
        native = measure(command, self.scratch)
        tracers = [self.ours, self.peer] if self.peer else [self.ours]
        self._all_calls(self.ours, command, native)
        rounds = [
            [self._all_calls(tracer, command, native) for tracer in tracers]
            for _ in range(self.repeats)
        ]
        record = [median(r[i][0] for r in rounds) for i in range(len(tracers))]
        report = [median(r[i][1] for r in rounds) for i in range(len(tracers))]
        size = [size_of(tracer.data) / count for tracer in tracers]

        def per_call(seconds: list[float]) -> str:
            return ", peer ".join(f"{value / count * 1e9:.1f} ns" for value in seconds) + " a call"

        return [
            Row(
                "calls, -P.: CPU over the peer's",
                record[0] / record[1] if self.peer else None,
                "1" if self.peer else "-",
                per_call(record),
                at_most=0.2,
            ),
            Row(
                "its trace: bytes a call",
                size[0],
                f"{size[1]:.1f}" if self.peer else "-",
                f"{count:,} calls",
                at_most=5,
            ),
            Row(
                "report on it: times faster than the peer",
                report[1] / report[0] if self.peer else None,
                "1" if self.peer else "-",
                per_call(report),
                at_least=10,
            ),
        ]


def job_rows(scratch: Path, repeats: int) -> list[Row]:
    native, traced = jobs.pic_on_two_ranks(scratch, repeats)
    scale = jobs.report_at_scale(scratch, repeats)
    return [
        Row(
            "pic-O0 on 2 ranks, -P. -t 1ms: time over native",
            traced / native,
            "-",
            f"{traced:.3f} s, native {native:.3f} s",
            at_most=1.4,
        ),
        Row(
            f"report on {jobs.MANY_RANKS:,} ranks: time over {jobs.FEW_RANKS}",
            scale.many_seconds / scale.few_seconds,
            "-",
            f"{scale.many_seconds:.3f} s, {scale.few_seconds:.3f} s",
            at_most=12,
        ),
        Row("its peak memory: MB", scale.many_megabytes, "-", "", at_most=1024),
    ]


def message_row(scratch: Path, repeats: int) -> Row:
    native, probed, with_calls = messages.ping_pong(scratch, repeats)
    detail = f"{probed:.2f} us, native {native:.2f} us, with library calls {with_calls:.2f} us"
    return Row("MPI ping-pong: us added to a message", probed - native, "-", detail, at_most=0.3)


def python_row(scratch: Path, repeats: int) -> Row:
    measured = "Python call: added CPU over VizTracer's"
    try:
        added = python_calls.added_per_call(scratch, repeats)
    except Unavailable as reason:
        return Row(measured, None, "-", str(reason), at_most=0.5)
    detail = f"{added.ours:.1f} ns, VizTracer {added.viztracer:.1f} ns a call"
    return Row(measured, added.ours / added.viztracer, "-", detail, at_most=0.5)


def perfetto_row(scratch: Path, peer: Tracer | None, repeats: int) -> Row:
    ours, theirs = viewers.export_times(scratch, peer.program if peer else None, repeats)
    return Row(
        "dump --perfetto: times faster than the peer's --chrome",
        theirs.seconds / ours.seconds if theirs else None,
        "1" if theirs else "-",
        f"{viewers.CALLS:,} calls: {ours}" + (f"; peer {theirs}" if theirs else ""),
        at_least=10,
    )


Part = Callable[[Bench], list[Row]]


def _overhead_part(workload: overhead.Workload) -> Part:
    return lambda b: [overhead.overhead_row(workload, b.ours, b.long_runs)]


def _limits_part(rows_of: Callable[[Tracer, Tracer | None, int], list[Row]]) -> Part:
    return lambda b: rows_of(b.ours, b.peer, b.repeats)


def _growth_part(rows_of: Callable[[Tracer, int], list[Row]]) -> Part:
    return lambda b: rows_of(b.ours, b.repeats)


PARTS: dict[str, Part] = {
    **{f"overhead/{workload.name}": _overhead_part(workload) for workload in overhead.ALL},
    "overhead/trace-size": lambda b: [
        overhead.trace_size_row(pic, b.ours, b.long_runs) for pic in overhead.PIC
    ],
    "calls": Bench.calls,
    **{name: _limits_part(rows_of) for name, rows_of in limits.PARTS.items()},
    **{name: _growth_part(rows_of) for name, rows_of in growth.PARTS.items()},
    "tui": lambda b: [b.first_screen()],
    "values": lambda b: [b.values(case) for case in values.CASES],
    "python": lambda b: [python_row(b.scratch, b.repeats)],
    "python-shares": lambda b: python_calls.share_rows(b.ours),
    "job": lambda b: job_rows(b.scratch, b.repeats),
    "messages": lambda b: [message_row(b.scratch, b.repeats)],
    "memory": lambda b: memory.rows(b.ours, b.repeats),
    "io": lambda b: io_calls.rows(b.ours, b.repeats),
    "perfetto": lambda b: [perfetto_row(b.scratch, b.peer, b.repeats)],
}


def is_chosen(part: str, starts: list[str]) -> bool:
    """A part in a group also goes by its own name."""
    return any(name.startswith(tuple(starts)) for name in (part, part.rpartition("/")[2]))


def parse_arguments() -> argparse.Namespace:
    names = list(PARTS)
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"names, or their starts: {', '.join(names)}")
    parser.add_argument("--peer", default="/usr/bin/uftrace", help="a uftrace (%(default)s)")
    parser.add_argument("--no-peer", action="store_true", help="leave the peer out")
    parser.add_argument(
        "--repeats", type=int, help=f"runs per median ({USUAL_REPEATS}; 1 for the long runs)"
    )
    parser.add_argument(
        "--seconds", type=float, default=10, help="of each long run in overhead/ (%(default)s)"
    )
    parser.add_argument(
        "--no-yardsticks", action="store_true", help="leave out the bare timer and perf record"
    )
    arguments = parser.parse_args()
    for start in arguments.only:
        if not any(is_chosen(name, [start]) for name in names):
            parser.error(f"there is no workload {start}; choose from {', '.join(names)}")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not 0 < arguments.seconds <= LONGEST_SECONDS:
        parser.error(f"--seconds must be above 0 and at most {LONGEST_SECONDS}")
    if not arguments.no_peer and not shutil.which(arguments.peer):
        parser.error(f"there is no program {arguments.peer}; set PEER, or give --no-peer")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    long_runs = overhead.Choices(arguments.seconds, arguments.repeats, not arguments.no_yardsticks)
    rows, failed = [], []
    with tempfile.TemporaryDirectory(prefix="mixtrace-bench-") as name:
        scratch, peer = Path(name), None
        if not arguments.no_peer:
            peer = Tracer(Path(shutil.which(arguments.peer) or "").resolve(), scratch / "peer.data")
            progress(f"peer: {measure([peer.program, '--version'], scratch).stdout.strip()}")
        ours = Tracer(MIXTRACE, scratch / "our.data")
        bench = Bench(scratch, ours, peer, arguments.repeats or USUAL_REPEATS, long_runs)
        for part, rows_of in PARTS.items():
            if not is_chosen(part, arguments.only or [""]):
                continue
            progress(f"measuring {part}")
            try:
                rows += rows_of(bench)
            except RunFailed as error:  # The other parts take too long to throw away.
                progress(f"bench: {error}")
                failed.append(part)
    header = ["measure", "mixtrace", "required", "", "peer", "detail"]
    print_table([header, *(row.cells() for row in rows)])
    if failed:
        progress(f"bench: these parts failed, for the reasons above: {', '.join(failed)}")
    return int(bool(failed) or any(row.missed() for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RunFailed as error:
        sys.exit(f"bench: {error}")
