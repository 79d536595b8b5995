// Frames and calling conventions out of the ordinary.
#include <alloca.h>
#include <errno.h>
#include <fenv.h>
#include <stdarg.h>
#include <stdint.h>

#include "scenario.h"
#include "testing/assembly.h"

struct Large {
  long words[9];
};

TRACED double variadic(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = 0;
  while (count-- > 0) sum = sum * 2 + va_arg(list, double) + (double)va_arg(list, long);
  va_end(list);
  return sum;
}

TRACED long misalignment(const volatile char* pointer) { return (long)((uintptr_t)pointer % 128); }
TRACED long realigned(long a, long b, long c, long d, long e, long f, long size, long last) {
  _Alignas(128) volatile char aligned[128];
  volatile char* more = alloca(size);
  more[0] = 1;
  return misalignment(aligned) + a + b + c + d + e + f + more[0] + last;
}

TRACED struct Large by_value(struct Large large, long double scale) {
  for (int i = 0; i < 9; i++) large.words[i] *= (long)scale;
  return large;
}

TRACED FOREIGN_CONVENTION double foreign(int a, double b, int c, double d, int e) {
  return a + b * c + d * e;
}

TRACED int implementation(int value) { return value + 7; }
TRACED void* resolve(void) { return (void*)implementation; }
int indirect(int value) __attribute__((ifunc("resolve")));

TRACED void sets_errno(void) { errno = ENOTTY; }

// Gives the sum of the scratch registers after a call to a function that changes none.
long sum_of_registers(void);
ASSEMBLY_FUNCTION(harmless, CHANGE_NOTHING);
ASSEMBLY_FUNCTION(sum_of_registers, SUM_REGISTERS);

// Hand-written code may take a result from the carry flag.
long carried(long value);
ASSEMBLY_FUNCTION(is_below_ten, COMPARE_WITH_TEN);
ASSEMBLY_FUNCTION(carried, RETURN_CARRY);

int main(void) {
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  for (int round = 0; round < 100000; round++) {  // Enough to fill the ring.
    sets_errno();
    if (sum_of_registers() != 511 || errno != ENOTTY) return 1;
  }
  printf("%d %d\n", fegetround() == FE_UPWARD, fetestexcept(FE_ALL_EXCEPT));
  printf("%f\n",
         variadic(9, .1, 1L, .2, 2L, .3, 3L, .4, 4L, .5, 5L, .6, 6L, .7, 7L, .8, 8L, .9, 9L));
  printf("%ld\n", realigned(1, 2, 3, 4, 5, 6, 1000, 70));
  printf("%ld\n", by_value((struct Large){{1, 2, 3, 4, 5, 6, 7, 8, 9}}, 3).words[8]);
  printf("%f %d\n", foreign(1, 2.5, 3, 4.5, 5), indirect(1));
  printf("%ld %ld\n", carried(3), carried(30));
  return 0;
}
