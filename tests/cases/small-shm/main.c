#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t all_busy;

long work(long x) { return x + 3; }

void* body(void* count) {
  long x = 0;
  for (long i = 0; i < (long)count; i++) x = work(x);
  pthread_barrier_wait(&all_busy);
  return (void*)x;
}

int main(void) {
  pthread_t threads[8];
  long total = 0;
  void* part;
  pthread_barrier_init(&all_busy, NULL, 8);
  for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, body, (void*)20000);
  for (int i = 0; i < 8; i++) pthread_join(threads[i], &part), total += (long)part;
  printf("%ld\n", total);
  return 0;
}
