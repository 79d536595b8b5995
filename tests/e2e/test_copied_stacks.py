"""Programs that copy their stack and put it back compute what they do untraced."""

import pytest

from support import EMULATED

MANY = (
    30_000 if EMULATED else 600_000
)  # Enough for hooks to rest, and for retired frames to return.


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def app(module_box, request):
    return module_box.compile(
        "copied_stacks.c", f"{request.param} -U_FORTIFY_SOURCE", name=request.param[1:]
    )


@pytest.mark.parametrize("options", ["-P.", "-P. -a"])
@pytest.mark.parametrize(
    "scenario, leaves", [("coroutines", 1000 - 300), ("continuations", 5300), ("contexts", 5300)]
)
def test_each_call_is_seen(box, app, options, scenario, leaves):
    assert box.transparent(options, app, scenario, 1000).counts()["leaf"] == leaves


# The program itself reports how much it has grown.
@pytest.mark.parametrize("scenario", ["coroutines", "continuations", "errors"])
def test_long_runs_under_a_time_filter(box, app, scenario):
    assert box.transparent("-P. -t 1ms", app, scenario, MANY).counts()["main"] == 1


@pytest.mark.parametrize("scenario", ["coroutines", "errors"])
def test_memory_stays_flat_with_every_hook_in_place(box, app, scenario):
    trace = box.transparent("-P. -t 1ms --no-prune", app, scenario, MANY)
    assert "grew by 0 " in trace.run.stdout


@pytest.mark.parametrize("options", ["-P.", "-P. -t 1ms"])
@pytest.mark.parametrize("scenario", ["crowd", "local-crowd", "late"])
def test_however_long_a_copy_waits(box, app, options, scenario):
    assert box.transparent(options, app, scenario, MANY // 5).counts()["main"] == 1
