import resource
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "html_page")

from html_page import Page  # noqa: E402
from pythons import MAIN_VERSIONS, find_python  # noqa: E402
from support import Box  # noqa: E402
from terminal import Tmux  # noqa: E402
from viewers import chromium  # noqa: E402

# A shell's background job ignores these, and so would every program that the tests interrupt.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)

resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def _new_box():
    # Not tmp_path: traces are too large to keep, and its names too long for a socket's path.
    scratch = Path(tempfile.mkdtemp(prefix="e2e-")).resolve()
    box = Box(scratch)
    yield box
    box.close()
    shutil.rmtree(scratch)


@pytest.fixture
def box():
    yield from _new_box()


@pytest.fixture(scope="module")
def module_box():
    """For what the tests of one file share, such as compiled programs."""
    yield from _new_box()


@pytest.fixture
def tmux(box):
    terminal = Tmux(box)
    yield terminal
    terminal.command("kill-server")


@pytest.fixture(scope="module")
def browser(module_box):
    with chromium(module_box) as running:
        yield running


@pytest.fixture
def page(browser):
    page = Page(browser)
    yield page
    page.assert_quiet()


@pytest.fixture
def call_tree(box):
    return box.compile("call_tree.c", "-O0")


@pytest.fixture
def python(box, request):
    return find_python(box, request.param)


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    if "python" in metafunc.fixturenames and all(mark.args[0] != "python" for mark in marks):
        metafunc.parametrize("python", MAIN_VERSIONS, indirect=True)
