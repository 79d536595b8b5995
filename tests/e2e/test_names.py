"""Functions have the names, counts and totals that their source suggests."""

import json
import re
import sys

import pytest

from support import PROGRAMS

CALLS = "-P. --no-libcall"
SAMPLES = "-P. -t 10ms --no-libcall"
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
CLONED = """
#include <stdio.h>
volatile int sink;
__attribute__((noinline)) static int scale(int x, int factor) { return sink += x * factor; }
__attribute__((target_clones("avx2", "default"))) void wide(void) { sink++; }
void check(int count) {
  if (__builtin_expect(count == 0, 1)) return;
  for (int i = 0; i < count; i++) {
    if (sink < -1) printf("low: %d\\n", sink);
    if (sink < -2) printf("lower: %d\\n", sink);
    if (sink < -3) printf("lowest: %d\\n", sink);
    if (sink < -4) printf("below that: %d\\n", sink);
    scale(i, 3);
  }
}
void (*volatile checker)(int) = check;
int main(int argc, char** argv) {
  checker(0), checker(1), check(argc), wide();
}
"""
TWINS = """
#define TWIN(name) __attribute__((noinline)) int name(int x) { return x * x + 7; }
TWIN(energy) TWIN(kinetic_energy)
__attribute__((noinline)) int public_name(int x) { return x * x - 7; }
int old_name(int) __attribute__((weak, alias("public_name")));
int main(int n, char** v) { return energy(n) + kinetic_energy(n + 1) + public_name(n) != 13; }
"""


def line_of(source, comment):
    text = (PROGRAMS / source).read_text().splitlines()
    return 1 + [line.endswith(comment) for line in text].index(True)


def rows(trace, options=""):
    report = json.loads(trace.view("report", f"--format=json {options}").stdout)
    return {row["function"]: row for row in report}


def stacks(trace):
    folded = trace.view("dump", "--flame-graph --sample-time=1us").stdout
    return [line.rpartition(" ")[0].split(";") for line in folded.splitlines()]


def symbols(box, app):
    return box.run("nm", app).ok().stdout


@pytest.fixture(scope="module", params=["g++ -O2", "clang++ -O0"])
def app(module_box, request):
    compiler, level = request.param.split()
    built = module_box.compile(
        "generated_functions.cpp", f"{level} -g", compiler=compiler, name=compiler
    )
    assert compiler != "g++" or "_Z7refreshi.part.0" in symbols(module_box, built)
    return built


def test_parts_and_thunks_are_no_calls(box, app):
    trace = box.record(CALLS, app)
    assert trace.tree("-F refresh") == "refresh refresh refresh refresh"
    assert trace.tree("-F '^Both::[lsc]' -H spin") == "Both::large Both::small Both::covariant"


def test_a_part_uses_no_level_of_depth(box, app):
    expected = "refresh" + " refresh{getppid}" * 3
    assert box.record("-P. -F refresh -D 2", app).tree() == expected
    assert box.record("-P. -D 4", app).tree("-F refresh") == expected
    assert "getppid" not in box.record("-P.", app).counts("-D 3")
    assert "getppid" not in box.record("-P. -D 3", app).counts()
    assert box.record("-P. -T work@depth=3", app).tree("-F refresh") == expected
    assert "getppid" not in box.record("-P. -T work@depth=2", app).counts()


@pytest.mark.parametrize("options", ["", "-a"])
def test_the_summary_and_the_raw_dump_count_a_split_call_once(box, app, options):
    trace = box.record(f"{CALLS} --no-sched {options}", app)
    counts = trace.counts()
    assert f"; {counts.total()} calls kept" in trace.run.stderr
    assert trace.view("dump").stdout.count("[entry] refresh(") == counts["refresh"] == 4


def test_lambdas_are_told_apart(box, app):
    trace = box.record(CALLS, app)
    counts = trace.counts()

    def calls_of(pattern):
        return sorted(count for name, count in counts.items() if re.fullmatch(pattern, name))

    assert calls_of(r"by_signature.*operator\(\)") == [1, 2]
    assert calls_of(r"overloaded.*operator\(\)") == [1, 1]
    assert calls_of(r"std::_Function_handler<erased.*>::_M_invoke") == [1, 2]
    assert counts["instance::$_0::operator()"] == 2
    for name in counts:
        if re.fullmatch(r"(by_signature|overloaded).*operator\(\)", name):
            assert trace.counts(f"-D 1 -F '{name}'") == {name: counts[name]}


def test_python_lambdas_are_told_apart_by_their_lines(box):
    script = box.path / "job.py"
    script.write_text("one = lambda: 1\ntwo = lambda: 2\none(), two(), two()\n")
    command = sys.executable, script
    counts = box.record("--no-libcall", *command).counts()
    assert (counts["<lambda>:1"], counts["<lambda>:2"]) == (1, 2)
    assert box.record("-F '<lambda>:2'", *command).counts().total() == 2
    assert box.record("-F '<lambda>'", *command).counts().total() == 3


def test_a_shared_row_has_its_time_once_and_its_busiest_line(box, app):
    trace = box.record(f"{CALLS} --srcline", app)
    found = rows(trace, "-f total,total-max,call")
    for name in "solve", "cycle":
        assert found[name]["total_ns"] == found[name]["total_max_ns"]
    line = line_of("generated_functions.cpp", "// The solver.")
    assert re.search(rf" solve .*\.cpp:{line}\b", trace.view("report", "--srcline").stdout)


def test_samples_show_each_function_once(box, app):
    trace = box.record(SAMPLES, app, "busy")
    found = stacks(trace)
    for name in "refresh", "Both::large", "Both::covariant":
        assert {stack.count(name) for stack in found} == {0, 1}
    in_work = {stack[2] for stack in found if stack[:2] == ["main", "work"] and len(stack) > 2}
    assert len([name for name in in_work if name.endswith("operator()")]) == 2
    totals = {name: row["total_ns"] for name, row in rows(trace).items()}
    assert 0 < totals["cycle"] < totals["work"] <= totals["main"] == max(totals.values())


@pytest.mark.parametrize("flags", ["", "-flto -rdynamic", "-fPIC -fno-semantic-interposition"])
def test_clones_in_c_are_their_function(box, flags):
    has_targets = "x86_64" in box.run("gcc", "-dumpmachine").stdout
    source = CLONED if has_targets else re.sub(r"__attribute__\(\(target.*\)\) ", "", CLONED)
    app = box.compile(source, f"-O2 -fipa-cp-clone {flags}")
    assert "scale.constprop.0" in symbols(box, app)
    expected = "check check{scale} check{scale} wide"
    assert box.record(CALLS, app).tree("-F main") == f"main{{{expected}}}"
    assert box.record("-P 'check;scale;wide' --no-libcall", app).tree() == expected
    assert box.record(f"{CALLS} -F check -N scale", app).tree() == "check check check"


def region(owner, comment):
    return f"sim::{owner}::omp_region:{line_of('openmp_regions.cpp', comment)}"


REGIONS = {
    region("step", "// Outer."): 4,
    region("step", "// Task."): 6,
    region("step", "// Loop."): 4,
    region("inlined", "// Inlined."): 4,
}


@pytest.mark.parametrize("build", ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2 -fno-pie"])
def test_openmp_regions_are_named_by_owner_and_line(box, build):
    compiler, flags = build.split(" ", 1)
    linking = "-no-pie" if "-fno-pie" in flags else ""
    app = box.compile("openmp_regions.cpp", f"{flags} {linking} -g -fopenmp", compiler=compiler)
    assert box.record(CALLS, app, env=PASSIVE).counts() == {"main": 1, "sim::step": 2} | REGIONS
    own = {name: count for name, count in REGIONS.items() if "step" in name}
    assert box.record(f"{CALLS} -F sim::step", app, env=PASSIVE).counts() == {"sim::step": 2} | own

    found = stacks(box.record(SAMPLES, app, "busy", env=PASSIVE))
    assert {name for stack in found for name in stack if "omp_" in name} == set(REGIONS)
    assert all(len(set(stack)) == len(stack) for stack in found)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_openmp_regions_are_numbered_without_lines(box, compiler):
    app = box.compile("openmp_regions.cpp", "-O2 -fopenmp", compiler=compiler)
    counts = box.record(CALLS, app, env=PASSIVE).counts()
    assert counts["sim::step"] == 2
    assert sorted(n for name, n in counts.items() if "step::omp_region#" in name) == [4, 4, 6]


def fortran(box, flags):
    return box.compile("procedures.f90", flags, compiler="gfortran")


@pytest.mark.parametrize("flags", ["-g", "-g -flto -O1 -fno-inline", ""])
def test_fortran_procedures_have_their_source_names(box, flags):
    app = fortran(box, flags)
    program, mix = ("model", "ocean::mix") if flags else ("MAIN__", "c_mix")
    advect = "ocean::advect{ocean::advect::flux ocean::advect::flux}"
    day = f"{program}::day{{{advect} ocean::init ice::init {mix} legacy_solver}}"
    trace = box.record(CALLS, app)
    assert trace.tree() == f"main{{{program}{{{day}}}}}"
    for pattern, expected in [
        ("ADVECT", advect),
        ("advect::flux", "ocean::advect::flux ocean::advect::flux"),
        ("init", "ocean::init ice::init"),
        ("ice::init;__ocean_MOD_init;c_mix", f"ocean::init ice::init {mix}"),
        ("Legacy_Solver", "legacy_solver"),
        ("legacy_solver_", "legacy_solver"),
    ]:
        assert trace.tree(f"-F '{pattern}'") == expected
        assert box.record(f"{CALLS} -F '{pattern}'", app, data="selected").tree() == expected
    assert "(2) ocean::advect::flux" in trace.view("graph", "advect").stdout
    assert (
        "ice::init and ocean::init" in box.mixtrace("graph", "-d", trace.directory, "init").stderr
    )


def test_inlined_fortran_procedures_and_regions_are_named_in_samples(box):
    trace = box.record(SAMPLES, fortran(box, "-g -O2 -fopenmp"), "busy", env=PASSIVE)
    found = stacks(trace)
    day = ["main", "model", "model::day"]
    assert [*day, "ocean::advect", "ocean::advect::flux"] in found
    assert [*day, "legacy_solver"] in found
    name = f"ocean::init::omp_region:{line_of('procedures.f90', '! Region.')}"
    assert any(name in stack for stack in found)


def test_a_fortran_library_call_has_its_source_name(box):
    (box.path / "lib.f90").write_text("subroutine solve()\nend\n")
    (box.path / "main.f90").write_text("call solve()\nend\n")
    box.run("gfortran", "-shared", "-fPIC", "lib.f90", "-o", "libsolve.so").ok()
    box.run("gfortran", "main.f90", box.path / "libsolve.so", "-o", "app").ok()
    assert box.record("-P. -F solve", "./app").tree() == "solve"


def test_a_c_function_keeps_its_underscore(box):
    app = box.compile("void step_(void) {} int main(void) { step_(); }")
    assert box.record(CALLS, app).tree() == "main{step_}"


def test_folded_functions_show_and_answer_to_all_their_names(box):
    app = box.compile(TWINS, "-O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all")
    both = "energy or kinetic_energy"
    trace = box.record(CALLS, app)
    assert trace.counts() == {"main": 1, both: 2, "public_name": 1}
    for name in "energy", "kinetic_energy", both:
        assert trace.counts(f"-F '{name}'") == {both: 2}
        assert box.record(f"-P '{name}' --no-libcall", app, data="one").counts() == {both: 2}


def test_a_region_is_not_named_after_a_caller_that_has_its_owner_inlined(box):
    source = """
        volatile int sink;
        void relax(int n) {
        #pragma omp parallel for num_threads(2)
          for (int i = 0; i < n; i++) sink++;
          sink = sink * n, sink = sink / n, sink = sink ^ n, sink = sink - n, sink = sink + n;
        }
        int main(int argc, char** argv) { relax(argc); }"""
    app = box.compile(source, "-O2 -fopenmp", compiler="clang")
    assert box.record(CALLS, app, env=PASSIVE).counts()["relax::omp_region#0"] == 2


def test_a_procedure_is_not_named_after_a_caller_that_has_its_host_inlined(box):
    (box.path / "grid.f90").write_text("""
        module grid
          real, volatile :: sink = 1
        contains
          subroutine sweep(n)
            call row(n); call row(n + 1)
          contains
            subroutine row(j)
              if (sink < 0) print *, j, sink
              if (sink < -5) print *, sink, j
            end
          end
          subroutine driver(n)
            call sweep(n); call sweep(n + 2)
          end
        end
        use grid
        call driver(1)
        end""")
    box.run("gfortran", "-O2", "grid.f90", "-o", "app").ok()
    assert box.record(CALLS, "./app").counts()["grid::sweep::row"] == 4
