"""Runs the two functions that are named in turn. `ratio` gets the median ratio of their times."""

import statistics
import sys
import time
from collections.abc import Callable

COUNT = 200_000
NAP = 0.002


def measures() -> None:
    total = 0
    for i in range(COUNT):
        total += len("text") + isinstance(i, int)


def measures_then_sleeps() -> None:
    total = 0
    for i in range(COUNT):
        total += len("text") + isinstance(i, int)
    time.sleep(NAP)


def adds() -> None:
    total = 0
    for i in range(COUNT):
        total += i & 3
        if i == 1000:
            total += 1


def sleeps_inside() -> None:
    total = 0
    for i in range(COUNT):
        total += i & 3
        if i == 1000:
            time.sleep(NAP)


def sleeps_with_star() -> None:
    total = 0
    for i in range(COUNT):
        total += i & 3
        if i == 1000:
            total += 1
    time.sleep(*[NAP])


def cpu_time(function: Callable[[], None]) -> float:
    start = time.thread_time()
    function()
    return time.thread_time() - start


first, second = (globals()[name] for name in sys.argv[1:])
ratios = [cpu_time(first) / cpu_time(second) for _ in range(25)]
with open("ratio", "w") as out:
    print(statistics.median(ratios), file=out)
