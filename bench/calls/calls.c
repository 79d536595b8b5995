/* The cost of one hook: 3 * N calls that do almost nothing.
 * Build: gcc -O2 calls.c, also with -pg or -finstrument-functions. Usage: calls [N] */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noipa)) unsigned long leaf(unsigned long x) { return x * 2654435761u + 12345; }

__attribute__((noipa)) unsigned long inner(unsigned long x) { return leaf(x) ^ leaf(x + 1); }

int main(int argc, char** argv) {
  const long n = argc > 1 ? atol(argv[1]) : 4000000;
  unsigned long sum = 0;
  for (long i = 0; i < n; i++) sum += inner(sum + i);
  printf("%lu\n", sum);
}
