"""The main job, on the programs of bench/, whose right answers bench/pic/README.md gives."""

import re
from collections import Counter

import pytest

from bench.environment import BUILD, WORKLOADS
from support import parse_report

FULL_CHECKSUM = "a270a6699dbd36d9"
QUICK_CHECKSUM = "e5fcf565354b884b"
QUICK = ["cells=256", "particles_per_cell=8", "steps=8", "probes=16", "modes=4", "stall_calls=5"]

# Each variant as its users would record it, and the instrumented ones patched as well.
RECORDINGS = [
    ("pic-O0", "-P."),
    ("pic-O2", "-P."),
    ("pic-pg", ""),
    ("pic-pg", "-P."),
    ("pic-finstr", ""),
    ("pic-finstr", "-P."),
]

FACTOR = "pic::core::Friction::factor"
STEP = "pic::solver::HybridSolver::advance_level"
PUSH = ["main", "pic::Simulator::run", STEP, "pic::core::BorisPusher::push"]
CALLERS_OF_FACTOR = {
    "pic-O0": [*PUSH, "std::for_each", "pic::core::BorisPusher::push::$_0::operator()"],
    "pic-O2": PUSH,
    "pic-pg": PUSH,
}


def quick_counts(particles):
    """The README's formulas, for one rank."""
    cells, steps, passes, probes, dumps = 256, 8, 8, 16, 2
    pushes = particles * steps
    filterings = steps * passes * (cells + passes + 3)
    return {
        "pic::core::Interpolator::weights": 2 * pushes,
        "pic::core::Interpolator::gather": pushes,
        "pic::core::Interpolator::scatter": pushes,
        "pic::core::BorisPusher::accelerate": pushes,
        "pic::core::BorisPusher::drift": pushes,
        FACTOR: pushes,
        "pic::core::binomial": filterings,
        "pic::core::filter_weights": filterings,
        "pic::core::make_particle": particles,
        "pic::Simulator::density_at": steps * probes,
        "pic::Simulator::kinetic_energy": steps,
        STEP: steps,
        "pic::solver::check_cfl": 2,
        "MPI_Isend": 8 * steps,
        "MPI_Irecv": 8 * steps,
        "MPI_Waitall": 4 * steps,
        "MPI_Allreduce": steps + 2,
        "H5Dcreate2": 2 * dumps,
        "H5Dwrite": 2 * dumps,
    }


@pytest.mark.parametrize("variant, options", RECORDINGS)
def test_pic_keeps_its_checksum_and_every_call(box, variant, options):
    trace = box.transparent(options, WORKLOADS / variant, *QUICK)
    assert trace.run.stdout.endswith(f"checksum {QUICK_CHECKSUM}\n")
    expected = quick_counts(int(re.search(r"particles (\d+)", trace.run.stdout)[1]))
    counts = trace.counts()
    counts["MPI_Allreduce"] = trace.counts("-N ^H5")["MPI_Allreduce"]  # HDF5 makes some too.
    assert {name: counts[name] for name in expected} == expected


@pytest.mark.parametrize("variant, options", RECORDINGS)
def test_pic_keeps_its_checksum_under_a_time_filter(box, variant, options):
    trace = box.transparent(f"{options} -t 1ms", WORKLOADS / variant, *QUICK)
    assert trace.run.stdout.endswith(f"checksum {QUICK_CHECKSUM}\n")
    assert trace.counts()[FACTOR] >= 5


def slow_factors_by_step(box, variant, *settings):
    """A full run's calls of factor that took 1 ms, by step, from 1."""
    trace = box.record("-P. -t 1ms", WORKLOADS / variant, *settings)
    assert trace.run.ok().stdout.endswith(f"checksum {FULL_CHECKSUM}\n")
    step, found = 0, {}
    for call in trace.calls():
        if call.name == STEP:
            step += 1
        elif call.name == FACTOR:
            assert call.stack() == [*CALLERS_OF_FACTOR[variant], FACTOR]
            # A call with an estimated start is kept if it may have been slow.
            assert call.seconds >= (0.0005 if call.is_start_estimated else 0.001)
            found.setdefault(step, []).append(call)
    assert step == 40
    return found


@pytest.mark.parametrize("variant", CALLERS_OF_FACTOR)
@pytest.mark.parametrize("planted", [80, 1])
def test_the_planted_slow_calls_are_found_in_their_step(box, variant, planted):
    found = slow_factors_by_step(box, variant, f"stall_calls={planted}")
    assert len(found.get(30, [])) >= planted
    # A short call that is pre-empted is a slow call too, but few of a step's 65,536 are.
    strays = Counter({step: len(calls) for step, calls in found.items()}) - Counter({30: planted})
    assert max(strays.values(), default=0) < 40


@pytest.mark.parametrize("variant", CALLERS_OF_FACTOR)
def test_a_single_slow_call_is_not_mistaken_for_a_pre_emption(box, variant):
    # 100 million dependent divisions outlast 100 ms on any processor, and it is the step's first.
    found = slow_factors_by_step(box, variant, "stall_calls=1", "stall_iterations=100_000_000")
    assert found[30][0].seconds > 0.1


def test_calls_is_counted_exactly(box):
    counts = box.transparent("-P.", WORKLOADS / "calls", "1000000").counts()
    assert (counts["main"], counts["inner"], counts["leaf"]) == (1, 1_000_000, 2_000_000)


def test_grid_keeps_its_result_and_its_sweeps(box):
    calls = box.transparent("-P. -t 1ms", WORKLOADS / "grid-O0", "4").calls()
    assert [call.stack() for call in calls if call.name == "relax"] == [["main", "relax"]] * 4


def test_the_demo_finds_its_slow_calls(box):
    box.transparent("-P. -t 1ms", BUILD / "examples" / "heat", data="uftrace.data")
    counts = parse_report(box.mixtrace("report").ok().stdout)
    assert (counts["heat::Rod::diffuse"], counts["heat::write_checkpoint"]) == (30, 3)


def test_the_runtime_needs_libc_alone(box):
    dynamic = box.run("readelf", "-d", BUILD / "lib" / "mixtrace" / "libmcount.so").ok().stdout
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    # The loader is a part of glibc, and is in every dynamic program.
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]
