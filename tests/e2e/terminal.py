"""A real terminal, to type into and to read from."""

import re
import shlex

from bench.environment import MIXTRACE
from support import await_condition

_ATTRIBUTES = re.compile(r"\x1b\[([\d;]*)m")


class Tmux:
    """A shell on a screen of 24 lines, served by a tmux of our own."""

    def __init__(self, box):
        self.box = box
        shell = "env PS1='ready> ' HISTFILE= LESSHISTFILE=- TERM=tmux-256color bash --norc"
        self.command("-f", "/dev/null", "new-session", "-d", "-x", "200", "-y", "24", shell)
        self.await_text("ready>")

    def command(self, *words):
        return self.box.run("tmux", "-S", self.box.path / "tmux", *words).ok().stdout

    def screen(self, *options):
        return self.command("capture-pane", "-p", *options)

    def await_screen(self, passes, what, *options):
        try:
            return await_condition(lambda: passes(shown := self.screen(*options)) and shown, what)
        except AssertionError as failure:
            raise AssertionError(f"{failure}, on this screen:\n{self.screen()}") from None

    def await_text(self, *texts, without=None):
        def passes(shown):
            return all(text in shown for text in texts) and not (without and without in shown)

        return self.await_screen(passes, f"{texts} without {without!r}")

    def await_selected(self, text):
        """Until that is shown in reverse video."""
        self.await_screen(lambda shown: text in in_reverse(shown), f"{text!r} selected", "-eN")

    def press(self, *keys):
        self.command("send-keys", *keys)

    def type(self, text):
        self.command("send-keys", "-l", "--", text)

    def click(self, column, row, button=0):
        """Counts from 0. The wheel is buttons 64 and 65."""
        events = [(button, "M"), (0, "m")] if button == 0 else [(button, "M")]
        in_decimal = self.state("#{mouse_sgr_flag}") == "1"
        sent = b""  # At once, as from a tap on a touchpad, or over a slow link.
        for code, edge in events:
            if in_decimal:
                sent += f"\x1b[<{code};{column + 1};{row + 1}{edge}".encode()
            else:
                numbers = (code if edge == "M" else 3, column + 1, row + 1)
                sent += b"\x1b[M" + bytes(32 + number for number in numbers)
        self.press("-H", *(f"{byte:x}" for byte in sent))

    def resize(self, columns, rows):
        self.command("resize-window", "-x", str(columns), "-y", str(rows))

    def state(self, variables):
        """Expands a format of tmux, such as #{cursor_flag}."""
        return self.command("display-message", "-p", variables).strip()

    def mixtrace(self, arguments, env=""):
        program = f"{env} {shlex.quote(str(MIXTRACE))}".lstrip()
        self.press(f'{program} {arguments}; echo "status"=$?', "Enter")


def in_reverse(screen):
    """The text in reverse video, from a capture with its escape sequences."""
    found, is_reversed = "", False
    for index, part in enumerate(_ATTRIBUTES.split(screen)):
        if index % 2 == 0:
            found += part if is_reversed else ""
            continue
        for code in re.sub(r"[34]8;5;\d+", "39", part).split(";"):
            is_reversed = code == "7" or (is_reversed and code not in ("", "0", "27"))
    return found
