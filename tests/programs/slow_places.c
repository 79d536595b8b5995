// Every place where time can hide, each below callers that could not be slow by themselves.
#include <setjmp.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"
#include "testing/assembly.h"

// Pre-emption must not make a short call look slow, so the tests' threshold is generous.
enum { SLOW_MS = 110 };

static volatile int sink;
static jmp_buf out;

TRACED int tiny(int value) { return value * 3 + sink; }
TRACED int tiny_caller(int value) { return tiny(value) + tiny(value + 1); }

TRACED void in_a_loop(void) {
  const unsigned long long start = READ_COUNTER();
  while (READ_COUNTER() - start < SLOW_MS * COUNTS_PER_MS()) sink++;
}
TRACED void in_a_library(void) { sink = usleep(SLOW_MS * 1000); }
TRACED void in_a_system_call(void) {
  const struct timespec time = {0, SLOW_MS * 1000000L};
  _Bool are_flags_kept;
  SLEEP_IN_PLACE(&time, are_flags_kept);
}
static void (*volatile pointer)(void) = in_a_system_call;
TRACED void behind_a_pointer(void) {
  pointer();
  BARRIER();
}
TRACED void in_recursion(int depth) {
  if (depth > 0) in_recursion(depth - 1);
  if (depth == 0) in_a_system_call();
  BARRIER();
}
TRACED void before_a_jump(void) {
  in_a_library();
  longjmp(out, 1);
}

TRACED void inner(int which) {
  sink = tiny_caller(which);
  if (which == 0) in_a_loop();
  if (which == 1) in_a_library();
  if (which == 2) behind_a_pointer();
  if (which == 3) in_recursion(2);
  if (which == 4) before_a_jump();
  BARRIER();
}
TRACED void outer(int which) {
  inner(which);
  sink = tiny(which);
}

int main(void) {
  for (volatile int which = 0; which < 8; which++) {
    if (setjmp(out) == 0) outer(which);
  }
  return 0;
}
