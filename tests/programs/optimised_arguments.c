// Functions whose parameters an optimiser drops, replaces by constants, splits or moves.
#include <stdbool.h>
#include <stdio.h>

#define KEPT __attribute__((noinline))

struct Pair {
  long first, second;
};
volatile long sink;

KEPT static void unused_first(long unused, long x, double d) { sink = x + (long)d; }
KEPT static void constants(int k, long x, double f) { sink = x * k + (long)(f * (double)x); }
KEPT static void split(const struct Pair* pair, long y) { sink = pair->first * pair->second + y; }
KEPT void exported(long unused, long x) { sink = x; }

KEPT static void mixed(long unused, bool b, char c, struct Pair pair, float f) {
  sink = b + c + pair.first + pair.second + (long)f;
}

KEPT static void many(long unused, long a, long b, long c, long d, long e, long f, long g) {
  sink = a * b + c * d + e * f + g;
}

int main(int one, char** argv) {
  (void)argv;
  for (int round = 0; round < 2 * one; round++) {
    const long n = one + round;
    const struct Pair pair = {n + 20, n + 30};
    unused_first(n + 100, n, (double)n);
    constants(-7, n, 2.5);
    split(&pair, n);
    exported(n + 100, n);
    mixed(n + 100, n == 1, (char)('a' + n), pair, (float)n);
    many(n + 100, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6);
  }
}
