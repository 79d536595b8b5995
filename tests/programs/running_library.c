// A library whose threads run its code from its constructor on. The threads are nearly always among
// the first bytes of a function, in a signal handler, or in a wait that a stop would interrupt.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/time.h>
#include <unistd.h>

enum { kSize = 1 << 22, kWorkers = 3 };

static unsigned table[kSize];  // Larger than the cache.
static pthread_t threads[kWorkers + 1];
static atomic_long rounds, wrong;
static atomic_int must_stop, waiter_tid;
static int wake;

__attribute__((noipa)) static unsigned next(const unsigned* place) { return *place * 5 + 1; }

__attribute__((noipa)) static void after_round(atomic_long* count) { ++*count; }

static void on_timer(int number) {
  for (volatile int turn = number; turn < 20000; turn++) {
  }
}

static void* work(void* seed) {
  for (unsigned state = (unsigned long)seed; !must_stop; after_round(&rounds)) {
    for (int turn = 0; turn < 1000; turn++) {
      state = state * 1664525 + 1013904223;
      const unsigned index = state >> 10, result = next(table + index);
      if (result != index * 5 + 1) wrong++;
      state += result;
    }
  }
  return NULL;
}

static void* await_wake(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  struct epoll_event event = {.events = EPOLLIN};
  const int poller = epoll_create1(0);
  epoll_ctl(poller, EPOLL_CTL_ADD, wake, &event);
  waiter_tid = gettid();
  if (epoll_wait(poller, &event, 1, -1) != 1) wrong++;
  return unused;
}

static void await_rounds(void) {
  for (const long goal = rounds + 20; rounds < goal || waiter_tid == 0;) usleep(1000);
}

__attribute__((constructor)) static void start(void) {
  for (unsigned index = 0; index < kSize; index++) table[index] = index;
  wake = eventfd(0, 0);
  signal(SIGVTALRM, on_timer);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  for (long index = 0; index <= kWorkers; index++)
    pthread_create(threads + index, NULL, index < kWorkers ? work : await_wake, (void*)index);
  await_rounds();
}

int waiter(void) { return waiter_tid; }

void finish(void) {
  await_rounds();
  must_stop = 1;
  eventfd_write(wake, 1);
  for (int index = 0; index <= kWorkers; index++) pthread_join(threads[index], NULL);
  printf("%ld wrong\n", wrong);
}
