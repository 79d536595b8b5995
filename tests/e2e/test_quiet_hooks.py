"""Under -t most hooks read no clock, and some stand for several calls. No slow call may be lost."""

from collections import Counter

import pytest

from support import CXX_COMPILERS, x86_only

CHAIN = "thinnest thinner thin core"
# Below main. A pre-emption can add to them, so they are the least that the trace must hold.
SLOW_PATHS = {
    "many_short_then_slow rarely_loops": 1,
    "slow_by_count": 1,
    "loops_past_its_callee": 1,
    "waits_after_its_callee": 1,
    "waits_before_its_callee": 1,
    f"chain {CHAIN}": 1,
    "chain thin core": 1,
    f"chain_that_throws {CHAIN}": 1,
    "chain_that_throws thin core": 1,
    "small_and_large_fills fills memset": 1,
    "loops_through_a_switch": 1,
    "every_case switches": 2,
    "every_case switches rarely_loops": 1,
}


def build(box, compiler, optimisation):
    return box.compile("quiet_places.cpp", f"{optimisation} -pthread", compiler=compiler)


def path_of(call):
    return " ".join(call.stack()[1:])


@pytest.mark.parametrize("compiler", CXX_COMPILERS)
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_every_slow_call_is_kept_with_its_callers_and_its_time(box, compiler, optimisation):
    trace = box.transparent("-P. -t 1ms", build(box, compiler, optimisation))
    calls = trace.calls()
    slow = [
        call
        for call in calls
        if (call.seconds or 0) >= (0.019 if "fills" not in path_of(call) else 0.001)
    ]
    assert not Counter(SLOW_PATHS) - Counter(map(path_of, slow))

    assert f"chain_that_forks {CHAIN}" in map(path_of, slow)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_a_crash_shows_the_calls_that_one_hook_stands_for(box, optimisation):
    trace = box.transparent("-P. -t 1ms", build(box, "g++", optimisation), "crash", status=139)
    assert f"chain_that_crashes {CHAIN}" in map(path_of, trace.calls())


@x86_only
@pytest.mark.parametrize("compiler", CXX_COMPILERS)
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O0 -no-pie -fno-pie", "-O2 -no-pie -fno-pie"])
def test_a_switch_is_no_reason_for_a_hook_on_x86(box, compiler, flags):
    doctor = box.mixtrace("doctor", "-v", "-P.", "-t", "1ms", build(box, compiler, flags)).ok()
    pruned = (
        doctor.stdout.partition(" pruned, each because")[2].partition(", each because")[0].split()
    )
    assert "only_switches" in pruned
    assert not {"switches", "loops_through_a_switch"} & set(pruned)
