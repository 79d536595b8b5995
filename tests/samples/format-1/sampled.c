// A function that is hot and short, and then once slow. Most of its time is on one inlined line.
#include <stdio.h>

static inline __attribute__((always_inline)) double relax(double x, long rounds) {
  for (long i = 0; i < rounds; i++) x = x * 0.999999 + 0.5;  // <b>Hottest</b> & "quoted"
  return x;
}

__attribute__((noipa)) double step(double x, long rounds) {
  for (long i = 0; i < rounds / 8; i++) x = x * 0.999998 + 0.25;
  return relax(x, rounds);
}

int main(void) {
  double x = 0;
  for (int i = 0; i < 400000; i++) x = step(x, 200);
  x = step(x, 8000000);
  printf("%.0f\n", x);
  return 0;
}
