// All of the time is in calls that are far shorter than a millisecond.
// usage: sampled_time PUSHES   Each step pushes that often, and deposits once.
//        sampled_time touch    Page faults, beside work in user code.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kSteps = 4000, kPage = 4096, kPages = 32 };
static volatile double sink;

#define KERNEL(name)                                        \
  __attribute__((noipa)) double name(double x) {            \
    for (int i = 0; i < 10000; i++) x = x * 0.999999 + 0.5; \
    return x;                                               \
  }
KERNEL(push)
KERNEL(deposit)
KERNEL(radiate)

__attribute__((noipa)) void step(int pushes) {
  for (int i = 0; i < pushes; i++) sink = push(i);
  sink = deposit(pushes);
}

__attribute__((noipa)) void touch(volatile char* memory) {
  for (int page = 0; page < kPages; page++) memory[page * kPage] = 1;
}

static void* worker(void* unused) {
  for (int i = 0; i < kSteps; i++) sink = radiate(i);
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "touch") == 0) {
    const size_t size = (size_t)kPages * kPage;
    char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < kSteps; i++) {
      touch(memory);
      madvise(memory, size, MADV_DONTNEED);
      step(1);
    }
    return 0;
  }
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  const int pushes = (int)strtol(argv[1], NULL, 10);
  for (int i = 0; i < kSteps; i++) step(pushes);
}
