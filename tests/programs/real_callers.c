// Calls functions that must see their real caller, and is slow after each. It prints their results,
// and writes to the file `measured` how long each call can have taken at most.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <stdio.h>
#include <time.h>
#include <ucontext.h>

#define OUTLINE __attribute__((noinline))

static volatile long sink;
static FILE* measured;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

// Without a call, so that no event tells of the return before it.
#define COMPUTE() \
  for (long i = 0; i < 5000000; i++) sink += i

// The clock is read by no traced call either.
#define MEASURE(name, statement)                      \
  do {                                                \
    const long start = read_clock();                  \
    statement;                                        \
    const long end = read_clock();                    \
    COMPUTE();                                        \
    fprintf(measured, "%s %ld\n", name, end - start); \
  } while (0)

static int (*volatile clock_function)(clockid_t, struct timespec*);

static inline __attribute__((always_inline)) long read_clock(void) {
  struct timespec time;
  clock_function(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

OUTLINE void* load(const char* name) { return dlopen(name, RTLD_NOW); }

OUTLINE long who_calls(long number) {
  sink = (long)__builtin_return_address(0);
  if (number > 100) sink = now();
  return number + 40;
}

OUTLINE void hot(long count) {
  for (long i = 0; i < count; i++) sink++;
}

int main(int argc, char** argv) {
  static jmp_buf place;
  static ucontext_t context;
  static void *plugin, *next;
  static int landed;
  measured = fopen("measured", "w");
  clock_function = clock_gettime;
  for (long i = 0; argc > 1 && i < 3000000; i++) hot(argc);

  MEASURE("load", plugin = load("libplugin.so"));
  MEASURE("dlsym", next = dlsym(RTLD_NEXT, "puts"));
  MEASURE("getcontext", getcontext(&context));
  MEASURE("who_calls", sink = who_calls(argc));
  MEASURE("_setjmp", landed = setjmp(place));
  if (landed == 0) longjmp(place, 7);
  printf("%d %d %d\n", plugin != NULL, next != NULL, landed);
}
