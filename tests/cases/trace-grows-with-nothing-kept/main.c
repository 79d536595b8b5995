#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int stop;
static int seconds;

void poll_once(int depth) { depth ? poll_once(depth - 1) : (void)usleep(100000); }

void* worker(void* mode) {
  if (*(char*)mode == 'i')
    sleep(seconds);
  else
    while (!stop) poll_once(20);
  return 0;
}

int main(int argc, char** argv) {
  pthread_t threads[200];
  seconds = atoi(argv[1]);
  for (int i = 0; i < 200; i++) pthread_create(threads + i, 0, worker, argv[2]);
  sleep(seconds);
  stop = 1;
  for (int i = 0; i < 200; i++) pthread_join(threads[i], 0);
}
