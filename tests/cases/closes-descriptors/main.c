// Sheds its inherited state as a daemon does, opens files of its own, and goes on working.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

long work(long x) { return x + 2; }

void* serve(void* count) {
  long x = 0;
  for (long i = 0; i < (long)count; i++) x = work(x);
  return (void*)x;
}

int main(int argc, char** argv) {
  int own[16];
  long stray = 0;
  pthread_t thread;
  serve((void*)10);
  if (!strcmp(argv[1], "close"))
    for (int fd = 3; fd < 1024; fd++) close(fd);
  if (!strcmp(argv[1], "closefrom")) closefrom(3);
  for (int i = 0; i < 16; i++) own[i] = open("own.dat", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (!strcmp(argv[1], "dup2"))
    for (int fd = 3; fd < 64; fd++) dup2(own[15], fd);
  if (!strcmp(argv[1], "chdir") && (chdir("/") || clearenv())) return 1;
  serve((void*)50000);
  pthread_create(&thread, NULL, serve, (void*)5);
  pthread_join(thread, NULL);
  for (int i = 0; i < 16; i++) {
    struct stat st;
    stray += fstat(own[i], &st) ? -1 : st.st_size;
  }
  printf("%ld bytes in a file that was never written\n", stray);
  return 0;
}
