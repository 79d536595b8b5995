// Sources of events: SDT probes, page faults, a variable and changes of CPU.
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define SEMAPHORE(name) volatile unsigned short name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(demo_tick);
SEMAPHORE(demo_tock);
SEMAPHORE(other_guarded);
volatile int counter = 5;
volatile char flag;
long table[4];

KEEP void tick(int n) { STAP_PROBE1(demo, tick, n); }
KEEP void tock(void) {
  counter = counter;
  STAP_PROBE(demo, tock);
}
KEEP void guarded(void) {
  if (other_guarded_semaphore) STAP_PROBE(other, guarded);
}
KEEP void probes(void) {
  tick(1);
  tock();
  guarded();
  counter = counter;
}
KEEP void on_signal(int number) {
  tick(number);
  write(1, "handled\n", 8);
}

KEEP void signals(void) {
  struct sigaction action = {.sa_handler = on_signal};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, 0);
  raise(SIGUSR1);
  sigaction(SIGTRAP, &action, 0);
  raise(SIGTRAP);
  signal(SIGTRAP, SIG_IGN);
  raise(SIGTRAP);
  tick(0);
  sigprocmask(SIG_BLOCK, &action.sa_mask, 0);
  tick(0);
}

KEEP void touch(char* pages, int count) {
  for (int i = 0; i < count; i++) pages[4096 * i] = 1;
}
KEEP void grow(void) {
  char* pages = mmap(0, 100 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  touch(pages, 100);
}
KEEP void nap(void) { usleep(60000); }

KEEP void set(int value) { counter = value; }
KEEP void watched(void) {
  set(5);
  set(255);
  flag = 1;
  set(255);
}

KEEP void move_to(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char** argv) {
  if (!strcmp(argv[1], "probes")) probes();
  if (!strcmp(argv[1], "signals")) signals();
  if (!strcmp(argv[1], "memory")) grow();
  if (!strcmp(argv[1], "timed")) tick(0), nap();
  if (!strcmp(argv[1], "watched")) watched();
  if (!strcmp(argv[1], "move")) move_to(atoi(argv[2]));
  return 0;
}
