// Sleeps, is pre-empted, and makes system calls. Only the functions named do_* are meant to be
// traced.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

static long microseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static struct rusage usage(void) {
  struct rusage result;
  getrusage(RUSAGE_THREAD, &result);
  return result;
}

static void move_to(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

static atomic_int rival_may_end;

static void* rival(void* unused) {
  while (!rival_may_end) {
  }
  return unused;
}

TRACED void do_sleep(void) { usleep(12000); }

TRACED void do_compute(void) {
  const long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + 15000;
  while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end) {
  }
}

// It never blocks: it only spins until the rival has taken its CPU.
TRACED void do_lose_cpu(void) {
  const long before = usage().ru_nivcsw;
  while (usage().ru_nivcsw == before) {
  }
}

TRACED void do_waits(void) {
  do_sleep();
  do_compute();
  move_to(sched_getcpu());
  pthread_t thread;
  pthread_create(&thread, NULL, rival, NULL);
  do_lose_cpu();
  rival_may_end = 1;
  pthread_join(thread, NULL);
}

TRACED void do_doze(int depth) {
  usleep(200);
  if (depth > 0) do_doze(depth - 1);
  BARRIER();
}

// It lasts long, and is off the CPU in short stretches.
TRACED void do_dozes(void) {
  for (int count = 0; count < 20; count++) do_doze(2);
}

TRACED void do_rename(void) { prctl(PR_SET_NAME, "new \"name\""); }
TRACED void do_quit(void) { _exit(0); }

static void* renamer(void* unused) {
  do_rename();
  usleep(1000);
  return unused;
}

TRACED void do_tasks(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, renamer, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) do_quit();
  wait(NULL);
}

TRACED void do_on_first(void) { FILLER(); }
TRACED void do_on_last(void) { FILLER(); }

TRACED void do_move(void) {
  move_to(atoi(getenv("FIRST_CPU")));
  usleep(100);
  do_on_first();
  move_to(atoi(getenv("LAST_CPU")));
  do_on_last();
}

TRACED void do_nap(void) { usleep(1); }

// Prints how often it blocked.
TRACED void do_naps(void) {
  prctl(PR_SET_TIMERSLACK, 20000);
  const long before = usage().ru_nvcsw;
  for (int count = 0; count < 200; count++) do_nap();
  printf("%ld\n", usage().ru_nvcsw - before);
}

TRACED void do_save(int size) {
  static int fd;
  if (fd == 0) fd = open("/dev/null", O_WRONLY);
  if (write(fd, "0123456789", size) != size) abort();
}

static void* saver(void* unused) {
  do_save(2);
  return unused;
}

TRACED void do_saves(void) {
  do_save(1);
  pthread_t thread;
  pthread_create(&thread, NULL, saver, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    do_save(3);
    _exit(0);
  }
  wait(NULL);
}

// Its write is outside all traced calls.
static void brief(void) {
  do_save(1);
  do_nap();
  do_sleep();
  if (write(1, "", 0) != 0) abort();
}

static void switch_often(int rounds) {
  int there[2], back[2];
  char byte = 0;
  if (pipe(there) != 0 || pipe(back) != 0) abort();
  move_to(sched_getcpu());
  const int is_child = fork() == 0;
  for (int count = 0; count < rounds; count++) {
    if (write(is_child ? back[1] : there[1], &byte, 1) != 1) abort();
    if (read(is_child ? there[0] : back[0], &byte, 1) != 1) abort();
  }
  if (is_child) _exit(0);
  wait(NULL);
}

static void ask_often(int rounds) {
  for (int count = 0; count < rounds; count++) getpgid(0);
}

// Needs --no-libcall: a child that makes a traced call waits for the recorder.
static void stop_recorder_during(void (*flood)(int rounds)) {
  kill(getppid(), SIGSTOP);
  flood(20000);
  kill(getppid(), SIGCONT);
  do_sleep();
}

TRACED void do_switch_flood(void) { stop_recorder_during(switch_often); }
TRACED void do_system_call_flood(void) { stop_recorder_during(ask_often); }

TRACED void do_hang(void) {
  puts("hanging");
  fflush(stdout);
  pause();
}

TRACED void do_crash(void) {
  do_save(1);
  abort();
}

TRACED void do_exec(void) {
  do_sleep();
  execl("/proc/self/exe", "again", "brief", NULL);
}

static void try_perf(void) {
  struct perf_event_attr attributes = {.size = sizeof attributes,
                                       .type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .exclude_kernel = 1};
  if (syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) < 0) exit(1);
}

// Runs a command as a container does that forbids perf.
static int without_perf(char** command) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    return 1;
  }
  return execv(command[0], command);
}

int main(int argc, char** argv) {
  if (argc > 2 && strcmp(argv[1], "without_perf") == 0) return without_perf(argv + 2);
  SCENARIO(brief)
  SCENARIO(do_waits)
  SCENARIO(do_dozes)
  SCENARIO(do_tasks)
  SCENARIO(do_move)
  SCENARIO(do_naps)
  SCENARIO(do_saves)
  SCENARIO(do_switch_flood)
  SCENARIO(do_system_call_flood)
  SCENARIO(do_crash)
  SCENARIO(do_exec)
  SCENARIO(try_perf)
  SCENARIO(do_hang)
  return 2;
}
