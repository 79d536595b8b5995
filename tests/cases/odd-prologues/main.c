#include <stdio.h>

long SHAPE(long);

// At -O0 this begins with push, mov, call: the call starts at byte 4.
long constant_part(void) {
  long x = 11;
  return x;
}
long starts_with_call(void) { return constant_part(); }

int main(void) {
  for (long i = 0; i < 4; i++) printf("%ld\n", SHAPE(i) + starts_with_call());
  return 0;
}
