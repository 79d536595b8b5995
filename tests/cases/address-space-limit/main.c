#include <pthread.h>
#include <unistd.h>

void step(void) { usleep(2000); }

void* worker(void* unused) {
  for (int i = 0; i < 3; i++) step();
  return unused;
}

int main(void) {
  pthread_t threads[4];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  for (int i = 0; i < 4; i++)
    if (pthread_create(threads + i, &small, worker, 0)) return 1;
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
}
