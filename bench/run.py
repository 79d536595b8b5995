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

from bench import io_calls, jobs, limits, memory, messages, python_calls, values, viewers
from bench.conda import Unavailable
from bench.environment import MIXTRACE, WORKLOADS
from bench.measure import Command, Run, RunFailed, measure, print_table, progress, size_of
from bench.rows import Row, Tracer, expect_same
from bench.screen import seconds_until_shown

ROUNDS_OF_CALLS = 4_000_000  # Each is one call of inner and two of leaf.


@dataclass(frozen=True)
class Filtered:
    """A workload under -P. -t 1ms."""

    name: str
    limit: float
    peer_arguments: tuple[str, ...] = ()


FILTERED = [
    Filtered("pic-O0", 1.1, ("dt=0.1",)),  # uftrace aborts on the exception that this avoids.
    Filtered("pic-O2", 1.1),
    Filtered("grid-O0", 2),
    Filtered("dense-O0", 2),
    Filtered("dense-O2", 2),
]


@dataclass(frozen=True)
class Bench:
    scratch: Path
    ours: Tracer
    peer: Tracer | None
    repeats: int

    def filtered(self, workload: Filtered) -> Row:
        command, options = [WORKLOADS / workload.name], ["-P.", "-t", "1ms"]
        self.ours.record(options, command)
        natives, traced = [], []
        for _ in range(3 * self.repeats):  # They are short, and the limits are tight.
            natives.append(measure(command, self.scratch))
            traced.append(self.ours.record(options, command))
            expect_same(natives[-1], traced[-1], workload.name)
        native, ours = median(r.cpu for r in natives), median(r.cpu for r in traced)
        return Row(
            f"{workload.name}, -P. -t 1ms: CPU over native",
            ours / native,
            self._peer_filtered(options, [*command, *workload.peer_arguments], native),
            f"{ours:.3f} s, native {native:.3f} s, info puts the cost at {self._estimate()} s",
            at_most=workload.limit,
        )

    def _estimate(self) -> str:
        info = measure([self.ours.program, "info", "-d", self.ours.data], self.scratch).stdout
        found = re.search(r"tracing overhead *: about ([\d.]+) sec", info)
        if not found:
            raise RunFailed(f"info gives no overhead\n{info}")
        return found[1]

    def _peer_filtered(self, options: list[str], command: Command, native_cpu: float) -> str:
        """One run only, as it can take minutes."""
        if not self.peer:
            return "-"
        try:
            run = self.peer.record(options, command)
        except RunFailed as failure:
            progress(str(failure))
            return "fails"
        same = run.stdout == measure(command, self.scratch).stdout
        return f"{run.cpu / native_cpu:.1f}" + ("" if same else " (wrong output)")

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


def _filtered_part(workload: Filtered) -> Part:
    return lambda b: [b.filtered(workload)]


def _limits_part(rows_of: Callable[[Tracer, Tracer | None, int], list[Row]]) -> Part:
    return lambda b: rows_of(b.ours, b.peer, b.repeats)


PARTS: dict[str, Part] = {
    **{workload.name: _filtered_part(workload) for workload in FILTERED},
    "calls": Bench.calls,
    **{name: _limits_part(rows_of) for name, rows_of in limits.PARTS.items()},
    "tui": lambda b: [b.first_screen()],
    "values": lambda b: [b.values(case) for case in values.CASES],
    "python": lambda b: [python_row(b.scratch, b.repeats)],
    "job": lambda b: job_rows(b.scratch, b.repeats),
    "messages": lambda b: [message_row(b.scratch, b.repeats)],
    "memory": lambda b: memory.rows(b.ours, b.repeats),
    "io": lambda b: io_calls.rows(b.ours, b.repeats),
    "perfetto": lambda b: [perfetto_row(b.scratch, b.peer, b.repeats)],
}


def parse_arguments() -> argparse.Namespace:
    names = list(PARTS)
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"names, or their starts: {', '.join(names)}")
    parser.add_argument("--peer", default="/usr/bin/uftrace", help="a uftrace (%(default)s)")
    parser.add_argument("--no-peer", action="store_true", help="leave the peer out")
    parser.add_argument("--repeats", type=int, default=5, help="runs per median (%(default)s)")
    arguments = parser.parse_args()
    for start in arguments.only:
        if not any(name.startswith(start) for name in names):
            parser.error(f"there is no workload {start}; choose from {', '.join(names)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.no_peer and not shutil.which(arguments.peer):
        parser.error(f"there is no program {arguments.peer}; set PEER, or give --no-peer")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    starts = tuple(arguments.only or [""])
    rows, failed = [], []
    with tempfile.TemporaryDirectory(prefix="mixtrace-bench-") as name:
        scratch, peer = Path(name), None
        if not arguments.no_peer:
            peer = Tracer(Path(shutil.which(arguments.peer) or "").resolve(), scratch / "peer.data")
            progress(f"peer: {measure([peer.program, '--version'], scratch).stdout.strip()}")
        bench = Bench(scratch, Tracer(MIXTRACE, scratch / "our.data"), peer, arguments.repeats)
        for part, rows_of in PARTS.items():
            if not part.startswith(starts):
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
