"""What the parts of the benchmark share: the tracers, and a row of the result."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Command, Run, RunFailed, measure


@dataclass(frozen=True)
class Row:
    measure: str
    value: float | None  # None if it needs the peer, which was left out.
    peer: str
    detail: str
    at_most: float | None = None
    at_least: float | None = None
    decimals: int = 2

    def missed(self) -> bool:
        if self.value is None:
            return False
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def cells(self) -> list[str]:
        required = f"<= {self.at_most}" if self.at_most else ""
        required += f">= {self.at_least}" if self.at_least else ""
        if self.value is None:
            return [self.measure, "-", required, "", self.peer, self.detail]
        verdict = "MISSED" if self.missed() else "ok" if required else ""
        value = f"{self.value:.{self.decimals}f}"
        return [self.measure, value, required, verdict, self.peer, self.detail]


@dataclass(frozen=True)
class Tracer:
    program: Path
    data: Path

    def record(self, options: list[str], command: Command) -> Run:
        shutil.rmtree(self.data, ignore_errors=True)  # Rotating an old trace is not the measure.
        return measure(
            [self.program, "record", "-d", self.data, *options, *command], self.data.parent
        )

    def report(self, *options: str) -> Run:
        return measure([self.program, "report", "-d", self.data, *options], self.data.parent)

    def write_to_file(self, command: str, *options: str) -> Run:
        file = self.data.parent / "output"
        words: list[str | Path] = ["sh", "-c", 'exec "$@" >"$0"', file, self.program, command]
        run = measure([*words, "-d", self.data, *options], self.data.parent)
        file.unlink()
        return run


def expect_same(native: Run, traced: Run, what: str) -> None:
    if traced.stdout != native.stdout:
        raise RunFailed(f"{what} printed\n{traced.stdout[:2000]}instead of\n{native.stdout[:2000]}")
