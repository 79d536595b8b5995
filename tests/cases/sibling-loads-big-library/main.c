#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long now_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

void short_child(void) {
  if (!fork()) _exit(0);
  wait(0);
}

int main(int argc, char** argv) {
  if (!fork()) {
    long longest = 0;
    for (int i = 0; i < 40; i++) {
      long start = now_ms();
      short_child();
      if (now_ms() - start > longest) longest = now_ms() - start;
      usleep(10000);
    }
    printf("child %ld\n", longest);
    return 0;
  }
  usleep(100000);
  long start = now_ms();
  if (!dlopen(argv[1], RTLD_LAZY)) return 1;
  printf("load %ld\n", now_ms() - start);
  wait(0);
}
