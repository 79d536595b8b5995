"""Times a full-screen program on a pseudo-terminal."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

from bench.environment import private_environment
from bench.measure import Command, RunFailed

LONGEST_SILENCE = 120  # Seconds.


def seconds_until_shown(command: Command, scratch: Path, texts: list[str]) -> float:
    """From its start until it has written all these texts to an 80x24 screen. Then presses q.

    A text must be in one style throughout, or escape sequences would split it.
    """
    screen, device = os.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    environment = private_environment(scratch) | {"TERM": "xterm-256color"}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=scratch, env=environment, stdin=device, stdout=device, stderr=device
    )
    os.close(device)
    shown, seconds = b"", None
    try:
        with contextlib.suppress(OSError):  # EIO is the end of its output.
            while select.select([screen], [], [], LONGEST_SILENCE)[0]:
                shown += os.read(screen, 65536)
                if seconds is None and all(text.encode() in shown for text in texts):
                    seconds = time.perf_counter() - start
                    os.write(screen, b"q")
    finally:
        process.kill()
        process.wait()
        os.close(screen)
    if seconds is None:
        raise RunFailed(f"{command[0]} never showed {texts}, but\n{shown[-2000:]!r}")
    return seconds
