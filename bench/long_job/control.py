"""The Python part of long-job: a thermostat, and checkpoints that each get a new thread."""

import hashlib
import json
import math
import os
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def weight(place: int) -> float:
    return math.exp(-place / 50)


def mean_temperature(probes: list[float]) -> float:
    return statistics.fmean(value * weight(place) for place, value in enumerate(probes))


def kilobytes(pid: int) -> dict[str, int]:
    fields = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {words[0].rstrip(":"): int(words[1]) for words in fields if words[-1] == "kB"}


class Control:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.pool = ThreadPoolExecutor(2)
        self.digest = hashlib.sha256()

    def heat(self, step: int, probes: list[float]) -> float:
        even, odd = self.pool.map(mean_temperature, (probes[::2], probes[1::2]))
        return math.sin(step / 10) - (even + odd) / 2

    def checkpoint(self, step: int, probes: list[float]) -> None:
        writer = threading.Thread(target=self.write, args=(step, probes))
        writer.start()
        writer.join()
        # Under `record`, the parent is the recorder.
        memory = {"program": kilobytes(os.getpid()), "recorder": kilobytes(os.getppid())}
        with open(f"memory.{self.rank}", "a") as log:
            print(json.dumps(memory), file=log)

    def write(self, step: int, probes: list[float]) -> None:
        text = json.dumps({"step": step, "probes": probes}, indent=1)
        Path(f"checkpoint.{self.rank}").write_text(text)
        self.digest.update(text.encode())

    def finish(self) -> str:
        self.pool.shutdown()
        return self.digest.hexdigest()[:16]
