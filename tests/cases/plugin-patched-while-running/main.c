#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static unsigned (*volatile next)(const unsigned*);
static unsigned
    table[1 << 23];  // Larger than the cache, so the threads spend their time in next().
static volatile int stop;

static void* work(void* seed) {
  long bad = 0;
  while (!next) usleep(100);
  for (unsigned i = (long)seed; !stop;) {
    i = i * 1664525 + 1013904223;
    unsigned k = i >> 9, r = next(table + k);
    bad += r != k * 5 + 1;
    i += r;
  }
  return (void*)bad;
}

int main(void) {
  pthread_t threads[4];
  long bad = 0;
  for (unsigned i = 0; i < 1 << 23; i++) table[i] = i;
  for (long i = 0; i < 4; i++) pthread_create(threads + i, 0, work, (void*)i);
  next = dlsym(dlopen("./libplugin.so", RTLD_NOW), "next");
  usleep(50000);
  dlopen("./libother.so", RTLD_NOW);
  usleep(10000);
  stop = 1;
  for (int i = 0; i < 4; i++) {
    void* result;
    pthread_join(threads[i], &result);
    bad += (long)result;
  }
  printf("bad %ld\n", bad);
}
