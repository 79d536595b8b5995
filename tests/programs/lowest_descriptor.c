// One thread counts on getting the lowest free descriptor, while another starts threads.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { kRounds = 10, kAtOnce = 30 };

static atomic_int is_done;
static pthread_barrier_t all_started;

static void* worker(void* unused) {
  pthread_barrier_wait(&all_started);
  usleep(2000);
  return unused;
}

static void* start_workers(void* unused) {
  pthread_barrier_init(&all_started, NULL, kAtOnce);
  for (int round = 0; round < kRounds; round++) {
    pthread_t threads[kAtOnce];
    for (int i = 0; i < kAtOnce; i++) pthread_create(threads + i, NULL, worker, NULL);
    for (int i = 0; i < kAtOnce; i++) pthread_join(threads[i], NULL);
  }
  is_done = 1;
  return unused;
}

int main(int argc, char** argv) {
  if (argc > 1) {  // The threads alone.
    if (strcmp(argv[1], "none-free") == 0) setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    start_workers(NULL);
    return 0;
  }
  pthread_t starter;
  pthread_create(&starter, NULL, start_workers, NULL);
  int wrong = 0;
  while (!is_done) {
    close(0);
    const int fd = open("/dev/null", O_RDONLY);
    if (fd != 0) close(fd);
    wrong += fd != 0;
  }
  pthread_join(starter, NULL);
  printf("wrong descriptors: %d\n", wrong);
}
