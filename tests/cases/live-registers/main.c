// With -fipa-ra (on at -O2), GCC keeps values in call-clobbered registers across a call to a
// function that it knows leaves them alone. errno has to survive the hooks too.
#include <errno.h>
#include <stdio.h>

#define KEEP static __attribute__((noinline, noclone))
volatile long sink;
volatile double base = 1.5;

KEEP void touch(long x) { sink = sink * 3 + x + 12345678; }

KEEP long integers(long a, long b, long c, long d, long e, long f) {
  long g = a * b, h = c * d + 1, i = e ^ f;
  for (int n = 0; n < 20000; n++) {
    touch(n);
    a += b, b ^= c, c += d, d ^= e, e += f, f ^= g, g += h, h ^= i, i += n;
    a &= 0xffffff, c &= 0xffffff, e &= 0xffffff, g &= 0xffffff, i &= 0xffffff;
  }
  return a + b + c + d + e + f + g + h + i;
}

KEEP double reals(void) {
  double a = base, b = base + 1, c = base + 2, d = base + 3, e = base + 4, f = base + 5,
         g = base + 6, h = base + 7, i = base + 8, j = base + 9, k = base + 10, l = base + 11;
  for (int n = 0; n < 20000; n++) {
    touch(n);
    a += b, b -= c, c += d, d -= e, e += f, f -= g, g += h, h -= i, i += j, j -= k, k += l, l += 1;
  }
  return a + b + c + d + e + f + g + h + i + j + k + l;
}

KEEP int errno_changes(void) {
  int changes = 0;
  for (int n = 0; n < 20000; n++) {
    *(volatile int*)&errno = EDOM;
    touch(n);
    changes += *(volatile int*)&errno != EDOM;
  }
  return changes;
}

int main(int argc, char** argv) {
  if (argv[1][0] == 'i')
    printf("%ld\n", integers(argc, argc + 1, argc + 2, argc + 3, argc + 4, argc + 5));
  if (argv[1][0] == 'r') printf("%.17g\n", reals());
  if (argv[1][0] == 'e') printf("%d\n", errno_changes());
  return 0;
}
