// Code that runs on a stack other than its caller's, or in a process that borrows one.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

enum { kStackSize = 1 << 16, kCircle = 40 };

static ucontext_t home, outer, inner, circle[kCircle];
static jmp_buf escape;
static volatile int sink;

void in_fiber(void) { sink++; }
void at_home(void) { sink++; }
void in_child(void) { sink++; }
void resume(ucontext_t* from, ucontext_t* to) { swapcontext(from, to); }
void yield(ucontext_t* from, ucontext_t* to) { swapcontext(from, to); }

void prepare(ucontext_t* context, char* stack, ucontext_t* link, void (*body)(void)) {
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackSize};
  context->uc_link = link;
  makecontext(context, body, 0);
}

void generator(void) {
  in_fiber();
  yield(&outer, &home);
  in_fiber();
  sink++;
}

void drive(void) {
  resume(&home, &outer);
  at_home();
  resume(&home, &outer);
  at_home();
  sink++;
}

void yielding(void) {
  char stack[kStackSize];
  prepare(&outer, stack, &home, generator);
  drive();
  sink++;
}

void* worker(void* stack) {
  prepare(&outer, stack, &home, generator);
  drive();
  return NULL;
}

// The first thread's stack is above all others.
void above_a_thread(void) {
  char stack[kStackSize];
  pthread_t thread;
  pthread_create(&thread, NULL, worker, stack);
  pthread_join(thread, NULL);
}

void host(void) {
  char stack[kStackSize / 4];
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inner.uc_link = &outer;
  makecontext(&inner, in_fiber, 0);
  resume(&outer, &inner);
  in_fiber();
  sink++;
}

void nested(void) {
  char stack[kStackSize];
  prepare(&outer, stack, &home, host);
  resume(&home, &outer);
  at_home();
  sink++;
}

void jumper(void) { longjmp(escape, 1); }

void jumping_out(void) {
  char stack[kStackSize];
  prepare(&outer, stack, &home, jumper);
  if (setjmp(escape) == 0) resume(&home, &outer);
  at_home();
  sink++;
}

void pass_on(void) {
  static int turn;
  while (turn < 50 * kCircle) {
    in_fiber();
    turn++;
    yield(&circle[(turn - 1) % kCircle], &circle[turn % kCircle]);
  }
}

void in_a_circle(void) {
  static char stacks[kCircle][kStackSize];
  for (int i = 0; i < kCircle; i++) prepare(&circle[i], stacks[i], &home, pass_on);
  resume(&home, &circle[0]);
  at_home();
  sink++;
}

void nap(void) {
  usleep(20000);
  sink++;
}

void sleeper(void) {
  nap();
  sink++;
}

void sleeping(void) {
  char stack[kStackSize];
  prepare(&outer, stack, &home, sleeper);
  resume(&home, &outer);
  sink++;
}

int count_mappings(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  int count = 0;
  for (int c; (c = getc(maps)) != EOF;) count += c == '\n';
  fclose(maps);
  return count;
}

void spawn(int way) {
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) {
    in_child();  // NOLINT(clang-analyzer-unix.Vfork)
    if (way == 0) execl("/no/such/program", "x", (char*)NULL);
    if (way == 1) kill(getpid(), SIGKILL);
    _exit(7);
  }
  int status = 0;
  waitpid(child, &status, 0);
  printf("%d\n", status);
  at_home();
  sink++;
}

void vforks(void) {
  spawn(2);
  const int before = count_mappings();
  for (int i = 0; i < 12; i++) spawn(i % 3);
  printf("%s\n", count_mappings() < before + 6 ? "nothing is left" : "mappings pile up");
}

int cloned(void* unused) {
  in_child();
  return unused != NULL;
}

void clone_that_waits(void) {
  static char stack[kStackSize] __attribute__((aligned(16)));
  waitpid(clone(cloned, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL), NULL, 0);
  at_home();
  sink++;
}

int main(int argc, char** argv) {
  SCENARIO(yielding)
  SCENARIO(above_a_thread)
  SCENARIO(nested)
  SCENARIO(jumping_out)
  SCENARIO(in_a_circle)
  SCENARIO(sleeping)
  SCENARIO(vforks)
  SCENARIO(clone_that_waits)
  return 2;
}
