/* Calls that do almost nothing, shared among threads.
 * Build: gcc -O2 -pthread threads.c. Usage: threads THREADS CALLS */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostThreads = 256 };

static long calls_of_each;

__attribute__((noipa)) uintptr_t leaf(uintptr_t x) { return x * 2654435761u + 12345; }

static void* work(void* result) {
  uintptr_t sum = 0;
  for (long i = 0; i < calls_of_each; i++) sum = leaf(sum);
  *(uintptr_t*)result = sum;
  return NULL;
}

int main(int argc, char** argv) {
  const long count = argc == 3 ? atol(argv[1]) : 0;
  if (count < 1 || count > kMostThreads) return 2;
  calls_of_each = atol(argv[2]) / count;
  pthread_t threads[kMostThreads];
  uintptr_t results[kMostThreads], sum = 0;
  for (long i = 0; i < count; i++) {
    if (pthread_create(&threads[i], NULL, work, &results[i]) != 0) return 1;
  }
  for (long i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
    sum += results[i];
  }
  printf("%lu\n", (unsigned long)sum);
}
