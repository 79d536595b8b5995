"""MPI probes, report --messages and --waits, clocks and dump --timing, with real MPI libraries."""

import json
import re
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest

from bench.conda import Unavailable, conda_environment
from bench.environment import MIXTRACE, SOURCE, WORKLOADS
from kernel_rows import is_scheduler_event
from support import PROGRAMS, QUICK_PIC, Trace


@dataclass(frozen=True)
class Mpi:
    name: str
    compiler: tuple[str, ...]
    launcher: tuple[str, ...]


OPEN_MPI = Mpi("openmpi", ("mpicc.openmpi",), ("mpirun.openmpi",))
MPICH = Mpi("mpich", ("mpicc.mpich",), ("env", "UCX_TLS=self,sm", "mpirun.mpich", "-iface", "lo"))


def open_mpi_5():
    try:
        prefix = conda_environment("openmpi5", "openmpi=5")
    except Unavailable as reason:
        pytest.skip(str(reason))
    compiler = ("gcc", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib")
    settings = ("env", "-u", "OMPI_MCA_plm", "OMPI_MCA_btl=self,sm", "PRTE_MCA_if_include=lo")
    return Mpi("openmpi5", compiler, (*settings, f"{prefix}/bin/mpirun", "--oversubscribe"))


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    """Gives the test program for a library, which is built once."""
    directory = tmp_path_factory.mktemp("mpi")

    def build(mpi):
        program = directory / mpi.name
        if not program.exists():
            libraries = ["-lmpi"] if mpi.compiler[0] == "gcc" else []
            source = PROGRAMS / "mpi_traffic.c"
            subprocess.run([*mpi.compiler, "-w", source, *libraries, "-o", program], check=True)
        return program

    return build


def launch(box, mpi, *ranks):
    """Each of `ranks` is the command of one."""
    words = [word for command in ranks for word in (":", "-n", "1", *command)]
    return Trace(box, box.path / "uftrace.data", box.run(*mpi.launcher, *words[1:]))


def traced(options, *command):
    return [MIXTRACE, "record", *shlex.split(options), *command]


def rows(trace, options):
    return json.loads(trace.view("report", f"--format=json {options}").stdout)


def traffic_of(trace, options=""):
    """Count and bytes by pair, where all must have matched."""
    found = rows(trace, f"--messages {options}")
    assert not [row for row in found if row["unmatched_sends"] or row["unmatched_receives"]]
    return {(row["from"], row["to"]): (row["count"], row["bytes"]) for row in found}


def sent_by_program(box):
    sums = {}
    for file in box.path.glob("sent-*"):
        for line in file.read_text().splitlines():
            source, target, size = map(int, line.split())
            count, total = sums.get((source, target), (0, 0))
            sums[source, target] = (count + 1, total + size)
    return sums


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("openmpi", "-P. -t 1ms"),
        ("openmpi", "-P. -P 'MPI_.*@libmpi' -N main"),
        ("mpich", "--force"),
        ("openmpi5", "-P. --no-libcall"),
    ],
)
def test_every_kind_of_message_is_counted_and_matched(box, traffic, library, options):
    mpi = {"openmpi": OPEN_MPI, "mpich": MPICH}.get(library) or open_mpi_5()
    trace = launch(box, mpi, *[traced(options, traffic(mpi), "all")] * 3)
    assert "WARN:" not in trace.run.ok().stderr

    assert traffic_of(trace) == sent_by_program(box)
    text = trace.view("report", "--messages")
    assert text.stderr == ""
    collectives = re.findall(r"^ *(\d+) +(\d+) +MPI_(\w+)$", text.stdout, re.MULTILINE)
    assert {name: (int(calls), int(size)) for calls, size, name in collectives}.items() >= {
        "Barrier": (12, 0),
        "Bcast": (3, 24),
        "Reduce": (3, 36),
        "Allreduce": (3, 48),
        "Gather": (3, 40),
        "Scatterv": (3, 24),
        "Allgatherv": (3, 72),
        "Alltoall": (3, 72),
        "Alltoallv": (3, 72),
        "Iscan": (3, 84),
        "Comm_split": (9, 0),
        "File_write_all": (3, 96),
    }.items()
    assert mpi != MPICH or ("6", "48", "Allreduce_init") in collectives
    assert {row["kind"] for row in rows(trace, "--waits")} >= {"collective", "critical_path"}


def test_the_probes_agree_with_the_prototypes_of_mpi_4(box):
    """A stand-in that passed on too few arguments would break the program."""
    header = box.run("mpicc.mpich", "-E", "-xc", "-", stdin="#include <mpi.h>").ok().stdout
    prototypes = dict(re.findall(r"\bint PMPI_(\w+)\(((?:[^()]|\([^()]*\))*)\)", header))
    table = box.run(box.compile("mpi_table.cpp", f"-I{SOURCE}")).ok().stdout.splitlines()
    assert len(table) > 200
    counts = r"count|^\s*(int|MPI_Count)\s*$"  # Those on files have no names.
    roles = ["MPI_(Comm|File)", "int (dest|source|root)", "int .*tag", counts, "MPI_Datatype"]
    for name, *numbers in map(str.split, table):
        form, large, count, *places = map(int, numbers)
        full_name = [name, "I" + name.lower(), name + "_init"][form] + "_c" * large
        parameters = [each for each in prototypes[full_name].split(",") if each != "void"]
        assert len(parameters) == count, full_name
        for role, place in zip(roles, places, strict=True):
            assert place < 0 or re.search(role, parameters[place]), (full_name, role)


@pytest.mark.parametrize("interface", ["-DF90", "-DF08"])
@pytest.mark.parametrize("mpi", [OPEN_MPI, MPICH], ids=lambda mpi: mpi.name)
def test_fortran(box, mpi, interface):
    box.run(f"mpif90.{mpi.name}", interface, PROGRAMS / "mpi_ring.F90", "-o", "ring").ok()
    trace = launch(box, mpi, *[traced("-P.", "./ring")] * 2)
    trace.run.ok()
    assert traffic_of(trace) == {(0, 1): (2, 64), (1, 0): (2, 64)}


def test_mpi4py_with_the_launcher_inside_record(box):
    (box.path / "job.py").write_text(
        "from mpi4py import MPI\n"
        "comm = MPI.COMM_WORLD.Dup()\n"
        "if comm.rank == 0:\n"
        "    comm.Send(bytearray(100), 1)\n"
        "    print(len(MPI.pickle.dumps(comm.recv())))\n"
        "else:\n"
        "    comm.Recv(bytearray(200))\n"
        "    comm.send({'a': 1}, 0)\n"
    )
    trace = box.record("--no-libcall --force", "mpirun.openmpi", "-n", "2", "python3", "job.py")
    assert traffic_of(trace) == {(0, 1): (1, 100), (1, 0): (1, int(trace.run.ok().stdout))}


def test_no_mpi(box, traffic):
    trace = launch(
        box, OPEN_MPI, *[traced("-P. --no-mpi", traffic(OPEN_MPI), "volleys", "1", "3")] * 2
    )
    assert trace.counts()["MPI_Send"] == 6
    assert rows(trace, "--messages") == []
    assert "--no-mpi" in trace.view("report", "--waits").stderr


def test_causes_from_estimated_exits_are_marked(box, traffic):
    trace = launch(box, MPICH, *[traced("-P. -e", traffic(MPICH), "volleys", "1", "3")] * 2)
    assert "estimates (-e)" in trace.view("report", "--waits").stderr


def test_an_untraced_rank_is_seen_from_the_other_end(box, traffic):
    command = [traffic(OPEN_MPI), "volleys", "2", "3"]
    trace = launch(box, OPEN_MPI, command, traced("-P.", *command))
    assert traffic_of(trace) == {(0, 1): (6, 24), (1, 0): (6, 24)}
    assert "no MPI calls of rank 0" in trace.view("report", "--messages").stderr


def test_a_dead_job_shows_what_was_never_received_or_sent(box, traffic):
    trace = launch(box, OPEN_MPI, *[traced("-P.", traffic(OPEN_MPI), "stuck")] * 2)
    assert trace.run.status != 0
    unmatched = trace.view("report", "--messages").stdout.split("Unmatched messages\n")[1]
    assert [" ".join(line.split()) for line in unmatched.splitlines()[2:]] == [
        "0 any 3 1 MPI_Recv never sent",
        "0 1 1 1 12 MPI_Send never received",
        "1 0 2 1 MPI_Irecv never sent",
    ]


def test_max_size_keeps_communicators_and_says_what_it_dropped(box, traffic):
    command = traced("--max-size 64K --no-libcall -P.", traffic(OPEN_MPI), "volleys", "200", "100")
    trace = launch(box, OPEN_MPI, command, command)
    for rank in trace.directory.glob("rank-*"):
        assert sum(file.stat().st_size for file in rank.iterdir()) <= 64 << 10
    assert all(0 < count < 20000 for count, _ in traffic_of(trace).values())
    waits = trace.view("report", "--waits")
    assert "late_sender" in waits.stdout
    assert "MPI calls of ranks 0-1 are lost" in waits.stderr
    assert "before being sent" not in waits.stderr


@pytest.mark.parametrize(("ranks", "options"), [(2, "-P. -t 1ms"), (4, "--force")])
def test_messages_equal_the_bytes_that_pic_prints(box, ranks, options):
    trace = launch(box, OPEN_MPI, *[traced(options, WORKLOADS / "pic-O2", *QUICK_PIC)] * ranks)
    assert "checksum e5fcf565354b884b" in trace.run.ok().stdout
    printed = re.findall(r"rank (\d+) holds \d+ particles, sent (\d+) bytes", trace.run.stderr)
    counts, sizes = Counter(), Counter()
    for (source, _), (count, size) in traffic_of(trace).items():
        counts[source] += count
        sizes[source] += size
    assert sizes == {int(rank): int(size) for rank, size in printed}
    assert counts == dict.fromkeys(range(ranks), 64)
    assert all(1 in pair for pair in traffic_of(trace, "--rank 1"))


def test_waits_find_the_problems_planted_in_pic(box):
    # Few, long steps, so that the scheduler's turns are small beside them.
    settings = ["steps=4", "particles_per_cell=768", "modes=0", "stall_calls=0"]
    command = [WORKLOADS / "pic-O0", *settings]
    trace = launch(box, OPEN_MPI, *[traced("-P. -t 1ms", *command)] * 2)
    trace.run.ok()
    found = rows(trace, "--waits --no-samples")
    blame = Counter()
    for row in found:
        blame[row["cause_rank"], row["cause_function"]] += row["wait_ns"]
    on_particles = re.compile("push|deposit|kinetic_energy|migrate|particles")
    particles = sum(
        t for (rank, name), t in blame.items() if rank == 0 and on_particles.search(name)
    )
    assert particles > blame.total() / 2
    pushed = next(row for row in found if row["cause_function"] == "pic::core::BorisPusher::push")
    assert (pushed["function"], pushed["caller"]) == ("MPI_Waitall", "pic::mpi::World::exchange")
    assert max(row["path_ns"] for row in found if row["rank"] == 0) > blame.total() / 10

    # Samples pass the blame on from push to the short calls inside it.
    finer = Counter()
    for row in rows(trace, "--waits"):
        finer[row["cause_rank"], row["cause_function"]] += row["wait_ns"]
    assert finer.total() == pytest.approx(blame.total(), rel=1e-3)
    push, accelerate = ((0, f"pic::core::BorisPusher::{name}") for name in ("push", "accelerate"))
    assert finer[push] < blame[push]
    assert finer[accelerate] > blame[accelerate]


def test_waits_find_the_stall_in_pic(box):
    command = [WORKLOADS / "pic-O2", *QUICK_PIC, "stall_calls=80"]
    trace = launch(box, OPEN_MPI, *[traced("-P. -t 1ms", *command)] * 4)
    trace.run.ok()
    for rank in range(3):
        stalled = [
            row
            for row in rows(trace, f"--waits --rank {rank}")
            if row["cause_function"] == "pic::core::Friction::factor" and row["cause_rank"] == 3
        ]
        assert sum(row["wait_ns"] for row in stalled) > 50e6
    text = trace.view("report", "--waits").stdout
    assert re.search(r"Critical path.* 3 +pic::core::Friction::factor", text, re.DOTALL)


def timing(trace, options=""):
    """Rank, kind, name and seconds of each line that is not the scheduler's."""
    lines = trace.view("dump", f"--timing {options}").stdout.splitlines()
    form = r'\[[^ :]+:\d+\] \[(\d+)\] \[(ABS|INT)\] "([^"]+)" (\d+\.\d{9})'
    found = (re.fullmatch(form, line).groups() for line in lines)
    return [line for line in found if not is_scheduler_event(line[2])]


def in_time_namespace(box, seconds):
    command = ["unshare", "-T", "--monotonic", str(seconds), "--fork"]
    if box.run(*command, "true").status != 0:
        pytest.skip("time namespaces are not allowed here")
    return command


@pytest.mark.parametrize(("options", "rounds"), [("-P.", "10"), ("-P. --clock-sync", "0")])
def test_ranks_whose_clocks_are_seconds_apart_get_one_clock(box, traffic, options, rounds):
    command = traced(options, traffic(OPEN_MPI), "volleys", rounds, "2")
    trace = launch(box, OPEN_MPI, *[[*in_time_namespace(box, s), *command] for s in (3, 10)])
    trace.run.ok()
    assert sum(count for count, _ in traffic_of(trace).values()) == 4 * int(rounds)
    assert trace.view("report", "--messages").stderr == ""
    clocks = re.findall(r"clock offset (\S+) s, error bound (\d+) ns", trace.view("info").stdout)
    offset, bound = float(clocks[-1][0]), int(clocks[-1][1]) / 1e9
    assert abs(offset + 7) <= bound < 1

    lines = timing(trace, "-F MPI_Send -F MPI_Recv")
    for sender, receiver in "01", "10":
        sent = [float(line[3]) for line in lines if line[:3] == (sender, "ABS", "MPI_Send")]
        receives = [float(line[3]) for line in lines if line[::2] == (receiver, "MPI_Recv")]
        arrived = map(sum, zip(receives[::2], receives[1::2], strict=True))
        assert len(sent) == 2 * int(rounds)
        assert all(a <= b for a, b in zip(sent, arrived, strict=True))


def test_timing_breaks_up_the_start_of_mpi(box, traffic):
    options = "-F MPI_Init_thread -P '^(P?MPI_Init_thread|ompi_mpi_init)$@libmpi'"
    trace = launch(box, OPEN_MPI, traced(options, traffic(OPEN_MPI), "nothing"))
    lines = timing(trace)
    assert [line[:3] for line in lines] == [
        ("0", "ABS", "MPI_Init_thread"),
        ("0", "ABS", "ompi_mpi_init"),
        ("0", "INT", "ompi_mpi_init"),
        ("0", "INT", "MPI_Init_thread"),
    ]
    assert float(lines[0][3]) <= float(lines[1][3])
    assert 0 < float(lines[2][3]) <= float(lines[3][3])


@pytest.mark.parametrize(
    "options", ["--waits --messages", "--waits --task", "--messages --avg-self"]
)
def test_options_that_do_not_go_together(box, options):
    result = box.mixtrace("report", *options.split())
    assert result.status != 0
    assert "cannot use --" in result.stderr
