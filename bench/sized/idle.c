/* 500 threads that sleep until the program ends. Usage: idle SECONDS */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { kThreads = 500 };

static void* rest(void* seconds) {
  sleep(atoi(seconds));
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) {
    if (pthread_create(&threads[i], NULL, rest, argv[1]) != 0) return 1;
  }
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
}
