// Ways to save a stack and put it back. usage: copied_stacks SCENARIO COUNT
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <ucontext.h>

#define APART __attribute__((noinline))

struct Copy {
  jmp_buf own_buffer, *jump;
  ucontext_t* context;
  char *low, *bytes;
};

static char* high;  // All that is copied lies below this.
static int uses_contexts, uses_local_buffers;
static long count, sum;

APART static void save_stack(struct Copy* copy) {
  copy->low = __builtin_frame_address(0);
  free(copy->bytes);
  copy->bytes = malloc(high - copy->low);
  if (copy->bytes == NULL) abort();
  memcpy(copy->bytes, copy->low, high - copy->low);
}

APART static void overwrite_and_jump(struct Copy* copy) {
  memcpy(copy->low, copy->bytes, high - copy->low);
  if (uses_contexts) setcontext(copy->context);
  longjmp(*copy->jump, 1);
}

// Goes deeper than the copy first, or it would overwrite its own frame.
APART static void restore(struct Copy* copy) {
  volatile char room[256];
  room[0] = 0;
  if ((char*)__builtin_frame_address(0) >= copy->low) restore(copy);
  overwrite_and_jump(copy);
  sum += room[0];
}

APART static void leaf(long value) { sum = sum * 31 % 1000003 + value; }

static long peak_megabytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

// Coroutines that take turns on one stack.
static long coroutine_count = 300;
static struct Copy *coroutines, *current;
static jmp_buf scheduler;

APART static void yield(void) {
  jmp_buf local;
  current->jump = uses_local_buffers ? &local : &current->own_buffer;
  if (setjmp(*current->jump) != 0) return;
  save_stack(current);
  longjmp(scheduler, 1);
}

APART static void odd_step(long value) {
  yield();
  leaf(value);
}

APART static void even_step(long value) {
  yield();
  leaf(2 * value);
}

APART static void coroutine(long number) {
  for (long step = 0;; step++) ((number + step) % 2 != 0 ? odd_step : even_step)(number + step);
}

APART static void enter(long number) {
  high = __builtin_frame_address(0);
  if (current->bytes != NULL) restore(current);
  coroutine(number);
}

APART static void resume(long number) {
  current = &coroutines[number];
  if (setjmp(scheduler) == 0) enter(number);
}

// A search that returns from one call again and again.
static ucontext_t contexts[2];
static struct Copy choices[2] = {{.jump = &choices[0].own_buffer, .context = &contexts[0]},
                                 {.jump = &choices[1].own_buffer, .context = &contexts[1]}};

APART static long choose(struct Copy* choice, long* next) {
  *next = 0;
  if (uses_contexts) {
    getcontext(choice->context);
  } else {
    setjmp(*choice->jump);
  }
  if (*next == 0) save_stack(choice);
  return (*next)++;
}

APART static long choose_below(int depth, struct Copy* choice, long* next) {
  const long chosen = depth > 0 ? choose_below(depth - 1, choice, next) : choose(choice, next);
  leaf(depth);
  return chosen;
}

APART static void search(void) {
  static long next[2];
  const long first = choose_below(2, &choices[0], &next[0]);
  const long second = choose_below(3, &choices[1], &next[1]);
  leaf(first * 10 + second);
  if (second < 9) restore(&choices[1]);
  if (first < count / 10 - 1) restore(&choices[0]);
}

// An ordinary program, which copies nothing.
APART static void fail(jmp_buf handler) { longjmp(handler, 1); }

APART static void attempt(long number) {
  jmp_buf handler;
  if (setjmp(handler) == 0 && number % 2 != 0) fail(handler);
  leaf(number);
}

APART static void go_back_after_errors(void) {
  static long next;
  if (choose_below(2, &choices[0], &next) > 0) return;
  for (long index = 0; index < count; index++) attempt(index);
  restore(&choices[0]);
}

APART static void repeat(void (*action)(long)) {
  long early_peak = 0;
  for (long index = 0; index < count; index++) {
    if (index == count / 3) early_peak = peak_megabytes();
    action(index % coroutine_count);
  }
  printf("grew by %ld tens of megabytes\n", (peak_megabytes() - early_peak) / 10);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  count = strtol(argv[2], NULL, 10);
  uses_contexts = strcmp(argv[1], "contexts") == 0;
  high = __builtin_frame_address(0);
  uses_local_buffers = strcmp(argv[1], "local-crowd") == 0;
  if (strstr(argv[1], "crowd") != NULL) coroutine_count = count / 2;
  coroutines = calloc(coroutine_count, sizeof *coroutines);
  if (strcmp(argv[1], "coroutines") == 0) {
    repeat(resume);
  } else if (strstr(argv[1], "crowd") != NULL) {
    for (long index = 0; index < count; index++) resume(index % coroutine_count);
  } else if (strcmp(argv[1], "late") == 0) {
    go_back_after_errors();
  } else if (strcmp(argv[1], "errors") == 0) {
    repeat(attempt);
  } else {
    search();
  }
  printf("%ld\n", sum);
  return 0;
}
