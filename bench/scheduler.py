"""What the scheduler events, which are on by default, add to a recording."""

import re
from statistics import median

from bench.environment import WORKLOADS
from bench.measure import Command, RunFailed, measure
from bench.rows import Row, Tracer

ROUNDS = 200_000
# Two threads on one CPU take turns, so each round has two switches.
TURNS = f"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
static sem_t turns[2];
void* play(void* side) {{
  for (int i = 0; i < {ROUNDS}; i++) {{
    sem_post(&turns[side != 0]);
    sem_wait(&turns[side == 0]);
  }}
  return 0;
}}
int main(void) {{
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  sem_init(&turns[0], 0, 0);
  sem_init(&turns[1], 0, 0);
  pthread_t thread;
  pthread_create(&thread, 0, play, turns);
  play(0);
  return pthread_join(thread, 0);
}}
"""


def _cpu_without_and_with(ours: Tracer, command: Command, repeats: int) -> tuple[float, float]:
    options = ["-P.", "--no-libcall"]
    without, with_them = [], []
    for _ in range(repeats):
        without.append(ours.record([*options, "--no-event"], command).cpu)
        with_them.append(ours.record([*options, "-Elinux:schedule"], command).cpu)
    return median(without), median(with_them)


def scheduler_rows(ours: Tracer, _peer: Tracer | None, repeats: int) -> list[Row]:
    scratch = ours.data.parent
    (scratch / "turns.c").write_text(TURNS)
    measure(["gcc", "-pthread", scratch / "turns.c", "-o", scratch / "turns"], scratch)
    bare, traced = _cpu_without_and_with(ours, [scratch / "turns"], repeats)
    counts = re.findall(r"(\d+)  linux:schedule", ours.report("-f", "call").stdout)
    switches = sum(map(int, counts))
    if switches == 0:
        raise RunFailed("there are no scheduler events; allow perf_event_open")
    few, more = _cpu_without_and_with(ours, [WORKLOADS / "threads", "64", "60000000"], repeats)
    return [
        Row(
            "scheduler events, a program that only switches: CPU over --no-event",
            traced / bare,
            "-",
            f"{(traced - bare) / switches * 1e9:.0f} ns for each of {switches:,} switches",
        ),
        Row(
            "scheduler events, 64 threads: CPU over --no-event",
            more / few,
            "-",
            f"{more:.2f}, {few:.2f} s",
            at_most=1.1,
        ),
    ]
