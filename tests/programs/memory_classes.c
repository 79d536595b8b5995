/* A library's author charges objects to classes. It is C and C++. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mixtrace.h"

void* volatile last;

void make_group(void) {
  MIXTRACE_MEMORY_CLASS("group");
  last = malloc(100);
}

void* other_thread(void* block) {
  last = malloc(5); /* In no class, whatever the first thread is in. */
  free(block);
  return NULL;
}

void make_communicator(void) {
  MIXTRACE_MEMORY_CLASS("communicator");
  pthread_t thread;
  void* block = malloc(1000);
  make_group();
  make_group();
  MIXTRACE_MEMORY_CLASS_BEGIN("thread");
  pthread_create(&thread, NULL, other_thread, block);
  MIXTRACE_MEMORY_CLASS_END();
  pthread_join(thread, NULL);
  last = malloc(20);
}

int main(int argc, char** argv) {
  int i;
  make_communicator();
  make_group();
  if (argc > 1) {
    MIXTRACE_MEMORY_CLASS_END();
    MIXTRACE_MEMORY_CLASS_BEGIN(argv[1]);
    if (fork() == 0) {
      last = malloc(7);
      _exit(0);
    }
    wait(NULL);
    for (i = 0; i < 40; i++) MIXTRACE_MEMORY_CLASS_BEGIN("never ended");
  }
  return 0;
}
