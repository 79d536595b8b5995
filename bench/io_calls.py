"""What --track=io adds to a small write."""

import json
from statistics import median

from bench.measure import RunFailed, measure
from bench.rows import Row, Tracer

CALLS = 2_000_000
CASES = {"write": "write(fileno(out), &i, 8)", "fwrite": "fwrite(&i, 8, 1, out)"}


def _row(ours: Tracer, case: str, repeats: int) -> Row:
    scratch = ours.data.parent
    source, program = scratch / "io.c", scratch / "io"
    source.write_text(
        "#include <stdio.h>\n#include <unistd.h>\n"
        'int main() { FILE* out = fopen("/dev/null", "w");\n'
        f"  for (long i = 0; i < {CALLS}; i++) {CASES[case]}; }}\n"
    )
    measure(["gcc", "-O2", "-w", source, "-o", program], scratch)
    rounds = [
        (measure([program], scratch), ours.record(["--track=io", "--no-libcall"], [program]))
        for _ in range(repeats)
    ]
    table = ours.report("--io", "--format=json").stdout
    if [row["calls"] for row in json.loads(table) if row["name"] == case] != [CALLS]:
        raise RunFailed(f"the probes lost calls\n{table}")
    native, tracked = (
        median(run.cpu for run in runs) / CALLS * 1e9 for runs in zip(*rounds, strict=True)
    )
    detail = f"{tracked:.0f} ns, native {native:.0f} ns"
    return Row(f"--track=io: ns added to a small {case}", tracked - native, "-", detail)


def rows(ours: Tracer, repeats: int) -> list[Row]:
    return [_row(ours, case, repeats) for case in CASES]
