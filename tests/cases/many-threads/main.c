// usage: app THREADS STACK-KIB. Short threads, ten at a time, each using half of its stack.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t stack_size;

long leaf(long x) { return x + 1; }

void* job(void* arg) {
  char scratch[stack_size / 2];
  memset(scratch, 1, sizeof scratch);
  return (void*)leaf(leaf((long)arg + scratch[5]));
}

int main(int argc, char** argv) {
  pthread_attr_t attr;
  long total = 0;
  stack_size = atol(argv[2]) * 1024;
  pthread_attr_init(&attr);
  if (pthread_attr_setstacksize(&attr, stack_size)) return 1;
  for (long done = 0; done < atol(argv[1]); done += 10) {
    pthread_t batch[10];
    void* result;
    for (long i = 0; i < 10; i++)
      if (pthread_create(&batch[i], &attr, job, (void*)(done + i))) return 2;
    for (long i = 0; i < 10; i++) pthread_join(batch[i], &result), total += (long)result;
  }
  printf("%ld\n", total);
  return 0;
}
