// At -O2: sibling calls become jumps, and the unlikely branch of checked() moves to checked.cold,
// which is entered by a jump with the parent's frame and live locals on the stack.
#include <stdio.h>

#define KEEP __attribute__((noipa))
volatile long sink;

KEEP long is_odd(long n);
KEEP long is_even(long n) {
  sink += 1000;
  return n == 0 ? 1 : is_odd(n - 1);
}
KEEP long is_odd(long n) {
  sink += 2000;
  return n == 0 ? 0 : is_even(n - 1);
}

KEEP __attribute__((cold)) void complain(long x) { sink += x + 100000; }

KEEP long checked(long x) {
  volatile long local[2] = {x * 7, x * 9};
  if (x % 4 == 3) {
    local[1] += x * 1000;
    complain(local[0]);
    local[0] += sink & 1;
  }
  return local[0] + local[1];
}

KEEP long afterwards(long x) { return x + sink % 1000003; }

int main(int argc, char** argv) {
  long total = 0, chain;
  sscanf(argv[1], "%ld", &chain);
  if (chain)
    total = is_even(chain);
  else
    for (long x = 0; x < 8; x++) total += checked(x);
  printf("%ld\n", afterwards(total));
  return 0;
}
