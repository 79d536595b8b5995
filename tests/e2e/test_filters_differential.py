"""Generated programs under random filters: uftrace and mixtrace must give the same rows.

DIFFERENTIAL_SEEDS=200 runs a longer search.
"""

import os
import random
import shutil

import pytest

UFTRACE = shutil.which("uftrace", path="/usr/bin:/usr/local/bin")
SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", "6"))
COMBINATIONS = 12
NAMES = [f"{stem}{number}" for stem in ("ant", "bee", "cat") for number in range(3)]
NEVER = "900s"  # Longer than any call, so that no result depends on timing.

pytestmark = pytest.mark.skipif(UFTRACE is None, reason="uftrace is not installed")


def generate_program(dice):
    """Functions of various sizes that call each other, themselves and the C library."""
    lines = ["#include <unistd.h>", "volatile int sink;"]
    lines += [f"void {name}(int budget);" for name in NAMES]
    for name in NAMES:
        calls = [f"{callee}(budget - 1);" for callee in dice.choices(NAMES, k=dice.randint(0, 3))]
        calls += dice.choices(["", "getpid();", "getuid();"])
        dice.shuffle(calls)
        padding = "sink++;" * dice.randint(0, 8)
        lines.append(f"void {name}(int budget) {{ {padding} if (budget) {{ {' '.join(calls)} }} }}")
    calls = " ".join(f"{name}(3);" for name in dice.sample(NAMES, 4))
    return "\n".join([*lines, f"int main(void) {{ {calls} }}"])


def generate_options(dice, recording):
    """Leaves out the combinations in which uftrace 0.13 departs from the order of its own filters.

    docs/uftrace.md lists them.
    """

    def pattern():
        return dice.choice(
            [*NAMES, *NAMES, "main", "getpid", "^ant", "1$", "[bc].*[02]", "get.id@plt"]
        )

    def trigger(action):
        return lambda: ["-T", f"{dice.choice(NAMES)}@{action()}"]

    selecting = [lambda: ["-F", pattern()], lambda: ["-N", pattern()]]
    limiting = [
        lambda: ["-D", str(dice.randint(1, 4))],
        trigger(lambda: f"depth={dice.randint(1, 3)}"),
    ]
    at_exit = [
        lambda: ["-C", pattern()],
        lambda: ["-t", NEVER, "-T", f"{dice.choice(NAMES)}@trace"],
    ]
    timing = [trigger(lambda: "time=" + dice.choice([NEVER, "0ns"]))]
    sizing = [lambda: ["-Z", str(dice.randint(10, 150))]]
    switching = [trigger(lambda: "trace_on"), trigger(lambda: "trace_off")]
    switching.append(lambda: ["--disable", *switching[0]()])
    hiding = [] if recording else [lambda: ["-H", pattern()]]
    makers = dice.choice(
        [
            selecting + limiting + hiding,
            selecting + limiting + at_exit + hiding,
            at_exit + timing + hiding,
            sizing + (selecting if recording else limiting[:1]),
            switching,
        ]
    )
    return [word for _ in range(dice.randint(1, 4)) for word in dice.choice(makers)()]


def rows(result):
    """Without the start-up calls of -pg, and the trailer."""
    text = result.stdout.partition("\nuftrace stopped")[0]
    return [row for row in text.splitlines() if row and "__" not in row and "Usage" not in row]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_both_tools_show_the_same_calls(box, seed):
    dice = random.Random(seed)
    app = box.compile(generate_program(dice), "-pg -O0")
    view = ["-f", "none", "--no-event", "--no-merge"]
    box.run(UFTRACE, "record", "--no-event", "-d", "whole", app).ok()
    for _ in range(COMBINATIONS):
        options = generate_options(dice, recording=True)
        box.run(UFTRACE, "record", "--no-event", "-d", "theirs", *options, app).ok()
        box.mixtrace("record", "-d", "ours", *options, app).ok()
        # Another -t keeps uftrace from applying the saved -t again.
        expected = rows(box.run(UFTRACE, "replay", "-d", "theirs", "-t", "1ns", *view))
        assert rows(box.mixtrace("replay", "-d", "ours", *view)) == expected, " ".join(options)

        options = [*view, "-d", "whole", *generate_options(dice, recording=False)]
        expected = rows(box.run(UFTRACE, "replay", *options))
        assert rows(box.mixtrace("replay", *options).ok()) == expected, " ".join(options)
