"""MPI calls are rows whichever module makes them, and their time is that of their true callers."""

import json
import re
import shutil

import pytest

from bench.lammps import melt
from test_messages import MPICH, OPEN_MPI, launch, traced

SOLVER = """
    #include <mpi.h>
    #include <stdio.h>
    #include <unistd.h>
    double waited;
    void exchange(void) {
      const double start = MPI_Wtime();
      MPI_Barrier(MPI_COMM_WORLD);
      waited += MPI_Wtime() - start;
    }
    void residual(int mine) {
      int sum;
      MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    void time_step(int rank) {
      if (rank == 0) usleep(20000);
      exchange();
      if (rank == 0) usleep(20000);
      residual(rank);
    }
    void solve(void) {
      int rank;
      MPI_Init(0, 0);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      for (int i = 0; i < 10; i++) time_step(rank);
      if (rank == 1) printf("%f\\n", waited);
      MPI_Finalize();
    }"""
HOST = """
    #include <dlfcn.h>
    int main(void) { ((void (*)(void))dlsym(dlopen("./solver.so", RTLD_NOW), "solve"))(); }"""


def build(box, mpi, flags=""):
    box.compile(SOLVER, f"-O0 -shared -fPIC {flags}", compiler=mpi.compiler[0], name="solver.so")
    return box.compile(HOST, "-ldl")


def totals(trace, options=""):
    found = json.loads(trace.view("report", f"--format=json {options}").stdout)
    return {row["function"]: row["total_ns"] for row in found}


def mpi_counts(trace):
    return {name: calls for name, calls in trace.counts().items() if "mpi_" in name.lower()}


@pytest.mark.parametrize(("mpi", "flags"), [(OPEN_MPI, "-fno-plt"), (MPICH, "")])
def test_a_plugin_that_is_not_selected_shows_each_of_its_calls_once(box, mpi, flags):
    trace = launch(box, mpi, *[traced("-P.", build(box, mpi, flags))] * 2)
    trace.run.ok()
    once = {"MPI_Init": 2, "MPI_Comm_rank": 2, "MPI_Finalize": 2}
    assert mpi_counts(trace) == once | {"MPI_Barrier": 20, "MPI_Allreduce": 20, "MPI_Wtime": 40}
    assert "usleep" not in trace.counts()


@pytest.mark.parametrize("options", ["--no-mpi", "--no-libcall", "-U ^MPI_@plt,*"])
def test_they_can_be_left_out(box, options):
    trace = launch(box, MPICH, traced(f"-P. {options}", build(box, MPICH)))
    trace.run.ok()
    assert trace.counts()["main"] == 1
    assert not mpi_counts(trace)


def test_a_fortran_library_shows_them_as_its_source_names_them(box):
    (box.path / "solver.f90").write_text("""
        subroutine solve() bind(c)
          use mpi
          integer :: error
          call mpi_init(error)
          call mpi_barrier(mpi_comm_world, error)
          call mpi_finalize(error)
        end subroutine""")
    box.run("mpif90.openmpi", "-shared", "-fPIC", "solver.f90", "-o", "solver.so").ok()
    trace = launch(box, OPEN_MPI, traced("-P.", box.compile(HOST, "-ldl")))
    trace.run.ok()
    found = {name.rstrip("_"): calls for name, calls in mpi_counts(trace).items()}
    assert found == {"mpi_init": 1, "mpi_barrier": 1, "mpi_finalize": 1}


def test_slow_ones_count_for_the_sampled_functions_that_made_them(box):
    trace = launch(box, OPEN_MPI, *[traced("-P. -t 1ms", build(box, OPEN_MPI))] * 2)
    waited = float(trace.run.ok().stdout) * 1e9
    found = totals(trace, "--rank 1")
    assert found["exchange"] == pytest.approx(found["MPI_Barrier"], rel=0.1)
    assert found["residual"] == pytest.approx(found["MPI_Allreduce"], rel=0.1)
    assert 0.7 * waited < found["exchange"] < 1.05 * waited
    assert found["exchange"] + found["residual"] <= found["time_step"] <= found["main"]

    selected = totals(trace, "--rank 1 -F exchange")
    assert selected["MPI_Barrier"] == pytest.approx(found["MPI_Barrier"], rel=0.1)
    assert "MPI_Allreduce" not in selected
    graph = trace.view("graph", "--rank 1 residual").stdout
    assert re.search(r"\(0\) residual\n.*\(\d+\) MPI_Allreduce", graph)


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is missing")
def test_lammps_waits_in_mpi_for_no_longer_than_its_own_timers_say(box):
    trace = launch(box, OPEN_MPI, *[traced("-P.", *melt(6, "100"))] * 2)
    average = re.search(r"^Comm +\|.*?\| *([\d.]+)", trace.run.ok().stdout, re.MULTILINE)[1]
    counts = trace.counts()
    assert counts["MPI_Wait"] == counts["MPI_Irecv"] >= 2 * 100 * 2
    # Setting up comes before its timers, and sends a few messages too.
    calls = [call for call in trace.calls("--rank 0") if call.name == "MPI_Send"]
    assert sum(call.seconds for call in calls[len(calls) // 4 :]) <= 2 * float(average)


BY_POINTER = """
    #include <dlfcn.h>
    #include <mpi.h>
    int (*volatile barrier)(MPI_Comm) = MPI_Barrier;
    #define KEPT __attribute__((noinline))
    KEPT int direct(void) { return MPI_Barrier(MPI_COMM_WORLD); }
    KEPT int called(void) { return barrier(MPI_COMM_WORLD) + 1; }
    KEPT int jumped_to(void) { return barrier(MPI_COMM_WORLD); }
    KEPT int looked_up(void) {
      int value = 0;
      __typeof__(MPI_Bcast)* const broadcast = dlsym(RTLD_DEFAULT, "MPI_Bcast");
      return broadcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    KEPT int work(void) { return direct() + called() + jumped_to() + looked_up() - 1; }
    int main(void) { return MPI_Init(0, 0) + work() + MPI_Finalize(); }"""


@pytest.mark.parametrize(("mpi", "flags"), [(OPEN_MPI, "-fno-pie -no-pie"), (MPICH, "")])
def test_a_call_through_a_pointer_shows_once(box, mpi, flags):
    app = box.compile(BY_POINTER, f"-O2 -D_GNU_SOURCE {flags} -ldl", compiler=mpi.compiler[0])

    def tree(options):
        trace = launch(box, mpi, traced(f"-P. --no-sched {options}", app))
        trace.run.ok()
        return trace.tree("-F work -N dlsym")

    expected = "work{direct{B} called{B} jumped_to{B} looked_up{MPI_Bcast}}"
    assert tree("") == expected.replace("{B}", "{MPI_Barrier}")
    assert tree("-N MPI_Bcast -U MPI_Barrier@plt") == "work{direct called jumped_to looked_up}"
