// Arguments and results in every kind of register, over enough calls to fill trace buffers,
// and as the first traced call of a new thread, where hooks take their slow paths.
#include <complex.h>
#include <pthread.h>
#include <stdio.h>

#define KEEP __attribute__((noipa))
typedef double Vec __attribute__((vector_size(LANES * 8)));
typedef struct {
  double a, b;
} Pair;
typedef struct {
  long a, b;
} Wide;

KEEP Vec blend(Vec a, Vec b, Vec c, Vec d, Vec e, Vec f, Vec g, Vec h) {
  return a + b - c + d - e + f - g + h;
}
KEEP Pair turn(Pair p) { return (Pair){p.b + 1, p.a * 0.5}; }
KEEP Wide carry(Wide w) { return (Wide){w.b * 3 % 1009, w.a + w.b + 77777}; }
KEEP long double complex spin(long double x) { return x * 0.5L + I * (x + 1); }

__attribute__((no_instrument_function)) static void* untraced_driver(void* unused) {
  Vec v, sum = {0};
  Pair p = {1, 2};
  Wide w = {3, 4};
  long double x = 1;
  for (int i = 0; i < LANES; i++) v[i] = i + 1;
  for (int i = 0; i < 20000; i++) {
    sum = blend(sum, v, v * 2, v * 3, v * 4, v * 5, v * 6, v * 7);
    p = turn(p);
    w = carry(w);
    long double complex z = spin(x);
    x = cimagl(z) - creall(z) * 0.001L;
  }
  for (int i = 0; i < LANES; i++) printf("%.0f ", sum[i]);
  printf("| %g %g | %ld %ld | %Lg\n", p.a, p.b, w.a, w.b, x);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  if (argc > 1) return untraced_driver(NULL) != NULL;
  pthread_create(&thread, NULL, untraced_driver, NULL);
  return pthread_join(thread, NULL);
}
