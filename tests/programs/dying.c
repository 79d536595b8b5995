// Ways to end badly. Each first makes a slow call that finishes.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"
#include "testing/assembly.h"

static sem_t parked;
static volatile int* volatile nowhere = (int*)0x40;

TRACED void finished(void) { usleep(3000); }
TRACED void park(void) {
  sem_post(&parked);
  for (;;) pause();
}
TRACED void* bystander(void* unused) {
  park();
  return unused;
}
static void start(void* (*function)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, function, NULL);
}

TRACED void store(void) {
  *nowhere = 1;  // The faulting line.
}
TRACED void segv(void) {
  store();
  BARRIER();
}
TRACED int compare(const void* left, const void* right) { return *nowhere + (left < right); }
TRACED void segv_under_the_c_library(void) {
  int numbers[] = {2, 1};
  qsort(numbers, 2, sizeof numbers[0], compare);
}
TRACED void call_to_nowhere(void) {
  ((void (*)(void))nowhere)();
  BARRIER();
}
TRACED void divide(void) { printf("%d\n", DIVIDE(getpid(), nowhere == NULL)); }
TRACED void illegal(void) { ILLEGAL_INSTRUCTION(); }
TRACED void aborts(void) { abort(); }
TRACED void killed(void) { raise(SIGKILL); }
TRACED void terminated(void) { raise(SIGTERM); }
TRACED void exits(void) { _exit(3); }

TRACED int recurse(int depth) {
  volatile char frame[200] = {0};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}
TRACED void* overflowing(void* unused) { return recurse(0) != 0 ? unused : NULL; }
TRACED void overflow(void) { overflowing(NULL); }
TRACED void overflow_in_a_thread(void) {
  start(overflowing);
  park();
}

// The load is among the instructions that a patch moves.
int first_instruction_faults(volatile int* pointer);
ASSEMBLY_FUNCTION(first_instruction_faults, LOAD_AND_ADD_ONE);
TRACED void moved_instruction(void) { printf("%d\n", first_instruction_faults(nowhere)); }

TRACED void own_handler(int number, siginfo_t* info, void* context) {
  dprintf(1, "handled %d at %p\n", number, context != NULL ? info->si_addr : NULL);
}
TRACED void handled_once(void) {
  struct sigaction action = {.sa_sigaction = own_handler, .sa_flags = SA_SIGINFO | SA_RESETHAND};
  struct sigaction previous;
  stack_t stack;
  sigaction(SIGSEGV, &action, &previous);
  sigaltstack(NULL, &stack);
  dprintf(1, "%d %d %d\n", previous.sa_handler == SIG_DFL, previous.sa_flags, stack.ss_flags);
  segv();
}

TRACED void child_crashes(void) {
  int status = 0;
  if (fork() == 0) segv();
  wait(&status);
  printf("%d\n", status);
}

TRACED void hangs(void) {
  dprintf(1, "ready\n");
  park();
}
TRACED void hangs_ignoring_interrupts(void) {
  signal(SIGINT, SIG_IGN);
  hangs();
}

int main(int argc, char** argv) {
  sem_init(&parked, 0, 0);
  start(bystander);
  sem_wait(&parked);
  finished();
  SCENARIO(segv)
  SCENARIO(segv_under_the_c_library)
  SCENARIO(call_to_nowhere)
  SCENARIO(divide)
  SCENARIO(illegal)
  SCENARIO(aborts)
  SCENARIO(killed)
  SCENARIO(terminated)
  SCENARIO(exits)
  SCENARIO(overflow)
  SCENARIO(overflow_in_a_thread)
  SCENARIO(moved_instruction)
  SCENARIO(handled_once)
  SCENARIO(child_crashes)
  SCENARIO(hangs)
  SCENARIO(hangs_ignoring_interrupts)
  return 2;
}
