"""Debian's LAMMPS, a real program that times its own parts."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from bench.environment import MIXTRACE, SOURCE
from bench.measure import Command, RunFailed
from bench.rows import Tracer

LOOP = "LAMMPS_NS::Verlet::run"
# The rows of its timing table, and the function that each one times.
SECTIONS = {"Pair": "LAMMPS_NS::PairLJCut::compute", "Neigh": "LAMMPS_NS::Neighbor::build"}


def melt(cells: int, steps: str) -> Command:
    """A cube with this many cells of four atoms along each edge."""
    script = SOURCE / "bench" / "soak_inputs" / "melt.lmp"
    sizes = ["-var", "cells", str(cells), "-var", "steps", steps]
    return ["/usr/bin/lmp", "-log", "none", *sizes, "-in", script]


@dataclass(frozen=True)
class Share:
    """Percent of the time of the loop."""

    section: str
    ours: float
    own: float


def shares_of_the_loop(scratch: Path) -> list[Share]:
    """Plain -P. selects nothing in liblammps, and most calls there are too short to keep."""
    tracer = Tracer(MIXTRACE, scratch / "lammps.data")
    screen = tracer.record(["-P.", "-t", "1ms"], melt(6, "5000")).stdout
    rows = json.loads(tracer.report("--format=json").stdout)

    def total(function: str) -> int:
        nanoseconds = sum(int(row["total_ns"]) for row in rows if row["function"] == function)
        if nanoseconds == 0:
            raise RunFailed(f"the report gives no time for {function}")
        return nanoseconds

    def own_share(section: str) -> float:
        found = re.search(rf"^{section} +\|.*\| *([\d.]+)$", screen, re.MULTILINE)
        if not found:
            raise RunFailed(f"LAMMPS printed no time for {section}\n{screen[-2000:]}")
        return float(found[1])

    return [
        Share(section, 100 * total(function) / total(LOOP), own_share(section))
        for section, function in SECTIONS.items()
    ]
