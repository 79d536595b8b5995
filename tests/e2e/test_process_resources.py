"""The runtime leaves the program its descriptors, and does without the cycle counter."""

import pytest

from bench.environment import MIXTRACE
from support import Trace, x86_only

WORKERS = 300


@pytest.mark.parametrize("options", ["", "-t 1ms", "-t 1ms --track=mem"])
def test_threads_start_without_taking_a_descriptor(box, options):
    app = box.compile("lowest_descriptor.c", "-pthread")
    trace = box.transparent(f"-P. --no-libcall {options}", app)
    assert trace.run.stdout == "wrong descriptors: 0\n"
    assert trace.counts()["worker"] == WORKERS


def test_threads_are_recorded_with_no_descriptor_free(box):
    trace = box.transparent("-P.", box.compile("lowest_descriptor.c", "-pthread"), "none-free")
    assert trace.counts()["worker"] == WORKERS and "unrecorded" not in trace.run.stderr


def test_rings_go_on_in_another_file_at_the_limit_on_file_size(box):
    app = box.compile("lowest_descriptor.c", "-pthread")
    run = box.run("prlimit", "--fsize=9000000", MIXTRACE, "record", "-P.", app, "alone")
    assert Trace(box, box.path / "uftrace.data", run.ok()).counts()["worker"] == WORKERS


def test_killed_processes_keep_no_mailbox(box):
    app = box.compile(
        """
        #include <pthread.h>
        #include <signal.h>
        #include <sys/resource.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void* idle(void* unused) { pause(); return unused; }
        void* survivor(void* unused) { return unused; }
        int main(void) {
          pthread_t thread;
          for (int i = 0; i < 40; i++) {
            if (fork() == 0) {
              for (int n = 0; n < 8; n++) pthread_create(&thread, 0, idle, 0);
              usleep(i * 10);
              raise(SIGKILL);
            }
            wait(0);
          }
          setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
          pthread_create(&thread, 0, survivor, 0);
          pthread_join(thread, 0);
        }""",
        "-pthread",
    )
    assert box.transparent("-P.", app).counts()["survivor"] == 1


@x86_only
@pytest.mark.parametrize("options", ["", "-t 1ms", "-t 1ms --no-samples"])
@pytest.mark.parametrize("how", ["library", "raw"])
def test_a_program_may_forbid_itself_the_cycle_counter(box, how, options):
    trace = box.transparent(f"-P. {options}", box.compile("no_cycle_counter.c", "-pthread"), how)
    assert trace.run.stdout == "fault\n" * 3 + "read 1\n"
    assert trace.counts()["nap"] == 4
    assert trace.counts("-t 4ms")["nap"] == 4


@x86_only
def test_the_system_clock_is_read_without_the_cycle_counter(box):
    app = box.compile("no_cycle_counter.c", "-pthread")
    trace = box.transparent("-P.", app, "library", env={"MIXTRACE_CYCLE_COUNTER": "0"})
    assert trace.counts("-t 4ms")["nap"] == 4
