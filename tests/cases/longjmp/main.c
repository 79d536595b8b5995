// Error handling by non-local jump, out of several frames at once.
#include <setjmp.h>
#include <stdio.h>

#ifdef BUILTIN
static void* env[5];
#define SAVE() __builtin_setjmp(env)
#define JUMP() __builtin_longjmp(env, 1)
#else
static jmp_buf env;
#define SAVE() setjmp(env)
#define JUMP() longjmp(env, 1)
#endif
#define KEEP __attribute__((noinline))

volatile int total;

KEEP void descend(int depth) {
  if (depth == 0) JUMP();
  if (depth > 0) descend(depth - 1);
  total += 1000;
}

KEEP void recover(int round) { total += round; }

KEEP void attempt(int round) {
  if (SAVE() == 0)
    descend(3);
  else
    recover(round);
  total += 10;
}

int main(void) {
  for (int round = 0; round < 5; round++) attempt(round);
  printf("%d\n", total);
  return 0;
}
