// What arch/*/testing/trace was recorded from: a value of each kind that machines pass differently.
#include <pthread.h>
#include <stdlib.h>

struct Point {
  float x, y;
};

long double scale(long double value, double factor) { return value * factor; }
struct Point mirror(struct Point point) {
  return (struct Point){point.y, point.x};
}
int parse(const char* text, char sign) { return sign == '-' ? -atoi(text) : atoi(text); }

long ninth(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  return a + b + c + d + e + f + g + h == 36 ? i : 0;
}

void* worker(void* unused) { return parse("42", '-') == -42 ? unused : (void*)worker; }

int main(void) {
  pthread_t thread;
  scale(-1.5L, 3);
  mirror((struct Point){1, 2});
  ninth(1, 2, 3, 4, 5, 6, 7, 8, 9);
  pthread_create(&thread, NULL, worker, NULL);
  return pthread_join(thread, NULL);
}
