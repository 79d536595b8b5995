"""How long it takes to get a large trace into a file that Perfetto opens."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.environment import MIXTRACE, WORKLOADS
from bench.measure import measure

ROUNDS = 6_666_667  # Each is three calls.
CALLS = 3 * ROUNDS


@dataclass(frozen=True)
class Export:
    seconds: float
    size: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.size / CALLS:.1f} bytes a call"


def _export(tracer: Path, option: str, scratch: Path, repeats: int) -> Export:
    data, file = scratch / f"export{option}.data", scratch / "exported"
    measure([tracer, "record", "-d", data, "-P.", WORKLOADS / "calls", str(ROUNDS)], scratch)
    # The peer has no -o.
    command: list[str | Path] = ["sh", "-c", 'exec "$@" >"$0"', file]
    command += [tracer, "dump", "-d", data, option]
    times = []
    for _ in range(repeats):
        times.append(measure(command, scratch).wall)
        size = file.stat().st_size
        file.unlink()
    return Export(median(times), size)


def export_times(scratch: Path, peer: Path | None, repeats: int) -> tuple[Export, Export | None]:
    """Ours and the peer's, which runs once only, as it writes gigabytes."""
    ours = _export(MIXTRACE, "--perfetto", scratch, repeats)
    return ours, _export(peer, "--chrome", scratch, 1) if peer else None
