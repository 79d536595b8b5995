import os
import pty
import select
import sys
import time

mode, command = sys.argv[1:]
pid, fd = pty.fork()
if not pid:
    os.environ.update(PS1="prompt> ", TERM="dumb")
    os.execvp("bash", ["bash", "--norc", "-i"])


def answer(keys, *words):
    os.write(fd, keys.encode())
    text, end = "", time.time() + 2.5
    while time.time() < end and not any(word in text for word in words):
        if select.select([fd], [], [], 0.05)[0]:
            text += os.read(fd, 4096).decode()
    return text


answer("", "prompt> ")
if mode == "loop":
    answer(f"for i in 1 2; do {command} loop; done\n", "started")
    problem = "started" in answer("\x03", "started", "prompt> ") and "the loop went on after Ctrl-C"
else:
    problem = (
        "Stopped" not in answer(f"{command} suspend\n", "Stopped")
        and "the prompt did not come back"
    )
os.close(fd)
print(problem or "")
sys.exit(bool(problem))
