"""A library is patched before it runs, or else while its threads are held."""

import pytest

from support import MACHINE

pytestmark = pytest.mark.skipif(MACHINE != "x86_64", reason="x86-64 only")

OPTIONS = ["-P .@librunning", "-P .@* -t 1ms -T ^after_round$@trace"]
LIBRARY = "-O2 -shared -pthread -nostartfiles"
# The loader writes into such code, so it cannot be patched beforehand.
LATE = f"{LIBRARY} -fno-pic -mcmodel=large -Wl,-z,notext"

HOST = """
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

// Returns what ends it.
static int start_debugger(int tid) {
  int ready[2], done[2];
  char byte = 0;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (pipe(ready) != 0 || pipe(done) != 0) _exit(3);
  if (fork() == 0) {
    close(done[1]);
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) == 0) write(ready[1], &byte, 1);
    close(ready[1]);
    _exit(read(done[0], &byte, 1));
  }
  close(ready[1]);
  if (read(ready[0], &byte, 1) != 1) _exit(4);
  return done[1];
}

int main(int argc, char** argv) {
  void* library = dlopen("./librunning.so", RTLD_NOW);
  int debugger = argc > 1 ? start_debugger(((int (*)(void))dlsym(library, "waiter"))()) : -1;
  dlopen("./libother.so", RTLD_NOW);
  if (debugger >= 0) close(debugger), wait(0);
  ((void (*)(void))dlsym(library, "finish"))();
}
"""


def host_of(box, flags):
    box.compile("running_library.c", flags, name="librunning.so")
    box.compile("int other(void) { return 1; }", "-shared -fPIC", name="libother.so")
    return box.compile(HOST)


@pytest.mark.parametrize("flags", [f"{LIBRARY} -fPIC", "-O2 -shared -fPIC -Wl,-init,waiter"])
def test_a_plugin_that_does_not_announce_itself_is_traced_from_its_start(box, flags):
    counts = box.transparent(OPTIONS[0], host_of(box, flags)).counts()
    assert (counts["start"], counts["work"], counts["await_wake"]) == (1, 3, 1)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("prologue", ["", "-fcf-protection", "-fpatchable-function-entry=5"])
def test_a_plugin_that_is_noticed_late(box, options, prologue):
    trace = box.transparent(options, host_of(box, f"{LATE} {prologue}"))
    assert trace.counts()["after_round"] >= 10 and "start" not in trace.counts("--no-samples")


@pytest.mark.parametrize("options", OPTIONS)
def test_threads_that_start_before_the_runtime(box, options):
    box.compile("running_library.c", f"{LIBRARY} -fPIC -Wl,-z,initfirst", name="librunning.so")
    app = box.compile(
        "void finish(void); int main(void) { finish(); }", "-L. -lrunning -Wl,-rpath,$ORIGIN"
    )
    assert box.transparent(options, app).counts()["after_round"] >= 10


def test_code_is_left_alone_if_its_threads_cannot_be_held(box):
    trace = box.transparent(OPTIONS[0], host_of(box, LATE), "debugged")
    assert "may already be running is not traced: ptrace" in trace.run.stderr
    assert "after_round" not in trace.counts()
