// Uses every annotation, well and badly. It is C, and C++ too.
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "mixtrace.h"
#include "scenario.h"

enum { kMany = 50000 };

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

TRACED void nap(int milliseconds) {
  usleep(milliseconds * 1000);
  BARRIER();
}

TRACED void tiny(void) {
  MIXTRACE_REGION("tiny");
  FILLER();
}

TRACED void first_caller(void) {
  tiny();
  BARRIER();
}

TRACED void second_caller(void) {
  for (int i = 0; i < kMany; i++) tiny();
  BARRIER();
}

TRACED void recurse(int depth) {
  MIXTRACE_REGION("recursive");
  nap(2);
  if (depth > 1) recurse(depth - 1);
}

TRACED void everything(void) {
  MIXTRACE_REGION("all");
  first_caller();
  second_caller();
  MIXTRACE_BEGIN("read");
  nap(2);
  MIXTRACE_BEGIN("compute");
  nap(2);
  MIXTRACE_END("read");
  nap(2);
  MIXTRACE_END("compute");
  MIXTRACE_MARK("halfway");
  for (int i = 1; i <= kMany; i++) MIXTRACE_COUNTER_ADD("items", i == kMany ? -0.5 : 2);
  MIXTRACE_COUNTER("residual", 1e-9);
  MIXTRACE_COUNTER("residual", -2.5);
  MIXTRACE_COUNTER("residual", 0.125);
  MIXTRACE_BEGIN("<b>\"odd\",\033[31m");
  MIXTRACE_END("<b>\"odd\",\033[31m");
}

// Prints bounds on the total, by the program's own clock.
TRACED void recursion(void) {
  const long long start = now();
  recurse(5);
  printf("%d %lld\n", 5 * 2000000, now() - start);
}

// The slow step outlasts all before it together, however busy the machine is.
TRACED void steps(void) {
  const char* const rank = getenv("OMPI_COMM_WORLD_RANK");
  const long long start = now();
  for (int step = -1; step < 7; step++) {
    MIXTRACE_STEP("time step", step);
    MIXTRACE_BEGIN("push");
    MIXTRACE_END("push");
    MIXTRACE_REGION("solve");
    MIXTRACE_COUNTER("cells", 10 + step + (rank != NULL ? atoi(rank) : 0));
    if (step == 6 && (rank == NULL || atoi(rank) == 1)) nap(300 + (int)((now() - start) / 250000));
  }
}

static void* help(void* milliseconds) {
  MIXTRACE_REGION("helping");
  nap(*(const int*)milliseconds);
  return NULL;
}

TRACED void helped_steps(void) {
  const long long start = now();
  for (int step = 0; step < 3; step++) {
    MIXTRACE_STEP("time step", step);
    int milliseconds = step < 2 ? 0 : 300 + (int)((now() - start) / 250000);
    pthread_t thread;
    pthread_create(&thread, NULL, help, &milliseconds);
    pthread_join(thread, NULL);
  }
}

TRACED void unbalanced(void) {
  MIXTRACE_END("never begun");
  MIXTRACE_END("two\nlines");
  for (int i = 0; i < 3000; i++) {
    MIXTRACE_BEGIN("leaky");
    if (i % 2 == 0) continue;
    MIXTRACE_END("leaky");
  }
  MIXTRACE_REGION("sound");
  MIXTRACE_MARK((const char*)NULL);
}

TRACED void killed(void) {
  for (int step = 0;; step++) {
    MIXTRACE_STEP("time step", step);
    nap(2);
    if (step == 3) raise(SIGKILL);
  }
}

static void* finish_requests(void* unused) {
  for (int i = 0; i < 100; i++) MIXTRACE_END("request");
  for (int i = 0; i < kMany; i++) {
    tiny();
    MIXTRACE_COUNTER_ADD("items", 1);
  }
  return unused;
}

TRACED void threads(void) {
  pthread_t workers[3];
  for (int i = 0; i < 300; i++) MIXTRACE_BEGIN("request");
  for (int i = 0; i < 3; i++) pthread_create(&workers[i], NULL, finish_requests, NULL);
  for (int i = 0; i < 3; i++) pthread_join(workers[i], NULL);
}

TRACED void forks(void) {
  MIXTRACE_BEGIN("both");
  tiny();
  const pid_t child = fork();
  tiny();
  MIXTRACE_END("both");
  if (child == 0) _exit(0);
  waitpid(child, NULL, 0);
}

TRACED void seen(void) { nap(2); }
TRACED void unseen(void) {
  MIXTRACE_REGION("unseen");
  MIXTRACE_MARK("unseen");
  MIXTRACE_COUNTER_ADD("items", 1);
  for (int i = 0; i < kMany; i++) first_caller();
  nap(2);
}

TRACED void resume(void) {
  MIXTRACE_TRACING_ON();
  seen();
  BARRIER();
}

static void* run_unseen(void* unused) {
  unseen();
  return unused;
}

TRACED void pauses(void) {
  MIXTRACE_BEGIN("across");
  seen();
  MIXTRACE_TRACING_OFF();
  MIXTRACE_END("across");
  unseen();
  pthread_t thread;
  pthread_create(&thread, NULL, run_unseen, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) _exit(run_unseen(NULL) != NULL);
  wait(NULL);
  MIXTRACE_BEGIN("late");
  resume();
  MIXTRACE_END("late");
  MIXTRACE_COUNTER_ADD("items", 1);
  seen();
  BARRIER();
}

TRACED void keeps_state(void) {
  errno = EDOM;
  feclearexcept(FE_ALL_EXCEPT);
  {
    MIXTRACE_REGION("any");
    MIXTRACE_COUNTER_ADD("inexact", 0.1);
    MIXTRACE_COUNTER_ADD("inexact", 0.2);
  }
  printf("%d %d\n", errno, fetestexcept(FE_ALL_EXCEPT));
}

int main(int argc, char** argv) {
  SCENARIO(everything)
  SCENARIO(recursion)
  SCENARIO(steps)
  SCENARIO(helped_steps)
  SCENARIO(unbalanced)
  SCENARIO(killed)
  SCENARIO(threads)
  SCENARIO(forks)
  SCENARIO(pauses)
  SCENARIO(keeps_state)
  return 2;
}
