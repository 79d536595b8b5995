// The corners of AAPCS64.
#include "tests/programs/scenario.h"

struct Floats {
  float x, y, z;
};
struct Doubles {
  double values[4];
};
struct Large {
  long words[3];
};
struct Pair {
  long first, second;
};

static volatile long double sink;

TRACED struct Floats floats(struct Floats in, float after) { return in.x += after, in; }
// The second fits no more, and nor may `after` then take a register.
TRACED void doubles(double first, struct Doubles one, struct Doubles two, double after) {
  sink = first + one.values[0] + two.values[0] + after;
}
TRACED struct Large large(struct Large in, long after) { return in.words[2] = after, in; }
TRACED void wide(long first, __int128 even, long after) { sink = (long)(first + even + after); }
TRACED void crowded(long a, long b, long c, long d, long e, long f, long g, struct Pair pair,
                    long after) {
  sink = a + b + c + d + e + f + g + pair.first + after;
}
TRACED long double quad(long double value) { return value / 4; }

int main(void) {
  floats((struct Floats){1, 2, 3}, 4);
  doubles(1, (struct Doubles){{2, 3, 4, 5}}, (struct Doubles){{6, 7, 8, 9}}, 10);
  large((struct Large){{1, 2, 3}}, 4);
  wide(1, 2, 3);
  crowded(1, 2, 3, 4, 5, 6, 7, (struct Pair){8, 9}, 10);
  quad(-1234.5L);
  return 0;
}
