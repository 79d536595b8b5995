// Stacks that are switched, abandoned and interrupted.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"
#include "testing/assembly.h"

enum { STACK = 65536, FIBERS = 8, ROUNDS = 50 };

TRACED void leaf(void) { FILLER(); }

// Fibers that go on in another thread each time.
static ucontext_t fibers[FIBERS], schedulers[FIBERS];
static long total;

TRACED long yield(int fiber, long value) {
  swapcontext(&fibers[fiber], &schedulers[fiber]);
  leaf();
  return value + 1;
}
TRACED void fiber_main(int fiber) {
  for (int round = 0; round < ROUNDS; round++) total += yield(fiber, round);
}
TRACED void* run_each_fiber(void* unused) {
  for (int fiber = 0; fiber < FIBERS; fiber++) swapcontext(&schedulers[fiber], &fibers[fiber]);
  return unused;
}
void migrating_fibers(void) {
  for (int fiber = 0; fiber < FIBERS; fiber++) {
    getcontext(&fibers[fiber]);
    fibers[fiber].uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
    fibers[fiber].uc_link = &schedulers[fiber];
    makecontext(&fibers[fiber], (void (*)(void))fiber_main, 1, fiber);
  }
  for (int round = 0; round <= ROUNDS; round++) {
    pthread_t thread;
    if (round % 3 == 0) {
      run_each_fiber(NULL);
    } else if (pthread_create(&thread, NULL, run_each_fiber, NULL) == 0) {
      pthread_join(thread, NULL);
    }
  }
  printf("%ld\n", total);
}

// A switch in assembly, as fiber libraries write it. A new fiber starts by its `ret`.
void switch_stack(void** save, void* load);
ASSEMBLY_FUNCTION(switch_stack, SWITCH_STACK);

static void *main_stack, *fiber_stack;
TRACED void produce(int value) {
  total += value;
  switch_stack(&fiber_stack, main_stack);
  leaf();
  BARRIER();
}
TRACED void producer(void) {
  for (int value = 0;; value++) produce(value);
}
TRACED void consume(void) {
  switch_stack(&main_stack, fiber_stack);
  BARRIER();
}
void assembly_fibers(void) {
  char* stack = calloc(1, STACK);
  void** top = (void**)(stack + STACK);
  top[-NEW_STACK_RETURN] = (void*)producer;
  fiber_stack = top - NEW_STACK_DEPTH;
  for (int round = 0; round < ROUNDS; round++) consume();
  printf("%ld\n", total);
}

// Fibers that are made by a context, and switched by longjmp.
static jmp_buf in_main, in_fiber;
TRACED void hand_back(void) {
  if (_setjmp(in_fiber) == 0) _longjmp(in_main, 1);
  total++;
}
TRACED void jumping_fiber(void) {
  for (;;) {
    hand_back();
    leaf();
  }
}
TRACED void enter_fiber(int is_first) {
  if (_setjmp(in_main) != 0) return;
  if (is_first) setcontext(&fibers[0]);
  _longjmp(in_fiber, 1);
}
void longjmp_fibers(void) {
  getcontext(&fibers[0]);
  fibers[0].uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
  makecontext(&fibers[0], jumping_fiber, 0);
  for (int round = 0; round <= ROUNDS; round++) enter_fiber(round == 0);
  printf("%ld\n", total);
}

// One context is resumed again and again, so calls are left with no jump to see.
TRACED void leave_by_context(void) {
  setcontext(&fibers[0]);
  BARRIER();
}
void repeated_context(void) {
  static volatile int passes;
  getcontext(&fibers[0]);
  if (++passes < 3000) leave_by_context();
  leaf();
  printf("%d\n", passes);
}

// Signals arrive at any instruction, those of the hook too, and some never return.
static sigjmp_buf escape;
static volatile int ticks;
TRACED void on_tick(int signal) {
  leaf();
  if (++ticks % 2 == 0) siglongjmp(escape, signal);
}
TRACED int fibonacci(int n) {
  const volatile int sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
  return sum;
}
TRACED void afterwards(void) { printf("%d\n", fibonacci(10)); }
static void storm(int flags) {
  const struct sigaction action = {.sa_handler = on_tick, .sa_flags = flags};
  sigaction(SIGALRM, &action, NULL);
  if (sigsetjmp(escape, 1) == 0)
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  while (ticks < 600) {
    if (fibonacci(8) != 21) abort();
  }
  signal(SIGALRM, SIG_IGN);
  afterwards();
}
void signal_storm(void) { storm(0); }
void signal_storm_on_a_higher_stack(void) {
  char stack[STACK];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK}, NULL);
  storm(SA_ONSTACK);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static volatile int spinning;
TRACED void* spin_until_cancelled(void* unused) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  for (spinning = 1; spinning;) leaf();
  return unused;
}
void asynchronous_cancellation(void) {
  for (int round = 0; round < ROUNDS; round++) {
    pthread_t thread;
    void* result = NULL;
    spinning = 0;
    pthread_create(&thread, NULL, spin_until_cancelled, NULL);
    while (!spinning) usleep(50);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    total += result == PTHREAD_CANCELED;
  }
  afterwards();
  printf("%ld\n", total);
}

int main(int argc, char** argv) {
  SCENARIO(migrating_fibers)
  SCENARIO(assembly_fibers)
  SCENARIO(longjmp_fibers)
  SCENARIO(repeated_context)
  SCENARIO(signal_storm)
  SCENARIO(signal_storm_on_a_higher_stack)
  SCENARIO(asynchronous_cancellation)
  return 2;
}
