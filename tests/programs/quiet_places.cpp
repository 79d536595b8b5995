// Slow calls in the functions whose hooks do not always read the clock, or that have no hook of
// their own. No wait here makes a call, so nothing but the planner's reasoning can notice it.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "scenario.h"

namespace {

volatile int is_held, sink;
volatile int* volatile nowhere;

// Lets each wait end after at least 20 ms.
void* release_waiters(void*) {
  for (;; usleep(1000)) {
    if (is_held == 0) continue;
    usleep(20000);
    is_held = 0;
  }
}

void start_releasing() {
  pthread_t thread;
  pthread_create(&thread, nullptr, release_waiters, nullptr);
}

}  // namespace

#define WAIT() for (is_held = 1; is_held != 0;)

extern "C" {

TRACED void rarely_loops(int is_slow) {
  if (is_slow != 0) {
    sink = 1;
    WAIT();
  }
  sink = 0;
}
TRACED void many_short_then_slow() {
  for (int i = 0; i < 5000; i++) rarely_loops(i == 4321 ? 1 : 0);
  BARRIER();
}

TRACED void short_callee() { rarely_loops(0), sink = 2; }
TRACED void slow_by_count() {
  WAIT() short_callee();
  BARRIER();
}
TRACED void loops_past_its_callee() {
  WAIT() if (sink == 77) short_callee();
  BARRIER();
}
TRACED void waits_after_its_callee() {
  short_callee();
  WAIT();
}
TRACED void waits_before_its_callee() {
  WAIT();
  short_callee();
  BARRIER();
}

TRACED void core(int how) {
  if (how > 0) WAIT();
  if (how == 2) throw how;
  if (how == 3) sink = *nowhere;
  if (how == 4 && fork() == 0) {
    start_releasing();
    WAIT();
    _exit(0);
  }
  BARRIER();
}
TRACED void thin(int how) { core(how), sink = 3; }
TRACED void thinner(int how) { thin(how), sink = 4; }
TRACED void thinnest(int how) { thinner(how), sink = 5; }
TRACED void chain() {
  for (int i = 0; i < 5000; i++) thinnest(i == 4321 ? 1 : 0);
  thin(1);
  BARRIER();
}
TRACED void chain_that_throws() {
  try {
    thinnest(2);
  } catch (int) {
    WAIT();
  }
  thin(1);
  BARRIER();
}
TRACED void chain_that_crashes() { thinnest(3), sink = 6; }
TRACED void chain_that_forks() {
  thinnest(4);
  wait(nullptr);
  BARRIER();
}

TRACED void fills(char* memory, size_t size) { memset(memory, 1, size), sink = 7; }
TRACED void small_and_large_fills() {
  constexpr size_t kSize = 128 << 20;
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 5000; i++) fills(static_cast<char*>(memory), i == 4321 ? kSize : 100);
  BARRIER();
}

TRACED void switches(int which) {
  switch (which) {
    case 0:
      sink += 3;
      break;
    case 1:
      sink *= 5;
      break;
    case 2:
      short_callee();
      break;
    case 3:
      sink ^= 9;
      break;
    case 4:
      WAIT();
      break;
    case 5:
      sink -= 7;
      break;
    case 6:
      rarely_loops(1);
      break;
    default:
      sink = 0;
  }
  BARRIER();
}
TRACED void every_case() {
  for (int which = 0; which < 8; which++) switches(which);
  BARRIER();
}

TRACED int only_switches(int which) {
  switch (which) {
    case 0:
      return sink + 3;
    case 1:
      return sink * 5;
    case 2:
      return sink ^ 9;
    case 3:
      return sink / 7;
    case 4:
      return sink - 1;
    case 5:
      return sink << 2;
    default:
      return 0;
  }
}
TRACED void loops_through_a_switch() {
  is_held = 1;
  for (int state = 0; state != 9;) {
    switch (state) {
      case 0:
        state = 1 + only_switches(sink) % 1;
        break;
      case 1:
        state = 2, sink = 1;
        break;
      case 2:
        state = is_held != 0 ? 0 : 3;
        break;
      case 3:
        state = 4, short_callee();
        break;
      case 4:
        state = 5, sink = 3;
        break;
      case 5:
        state = 9;
        break;
      default:
        break;
    }
    __asm__ volatile("" : "+r"(state));
  }
}

}  // extern "C"

int main(int argc, char** argv) {
  start_releasing();
  if (argc > 1) chain_that_crashes();
  many_short_then_slow();
  slow_by_count();
  loops_past_its_callee();
  waits_after_its_callee();
  waits_before_its_callee();
  chain();
  chain_that_throws();
  chain_that_forks();
  small_and_large_fills();
  every_case();
  loops_through_a_switch();
}
