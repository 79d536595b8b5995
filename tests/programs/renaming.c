// Threads that get names in every way. Each ends right after its last call.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static sem_t named;

void before(void) {}
void after(void) {}

static void run(void* (*routine)(void*), const char* name) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, NULL);
  if (name != NULL) {
    pthread_setname_np(thread, name);
    sem_post(&named);
  }
  pthread_join(thread, NULL);
}

static void* wait_for_name(void* unused) {
  sem_wait(&named);
  after();
  return unused;
}

static void* name_itself(void* unused) {
  before();
  pthread_setname_np(pthread_self(), "own");
  pthread_setname_np(pthread_self(), "longer than the kernel allows");
  after();
  return unused;
}

static void* inherit(void* unused) {
  after();
  return unused;
}

static void at_creation(void) {
  sem_init(&named, 0, 0);
  for (int i = 0; i < 20; i++) {
    char name[16];
    snprintf(name, sizeof name, "worker-%d", i);
    run(wait_for_name, name);
  }
}

static void by_themselves(void) {
  run(name_itself, NULL);
  before();
  prctl(PR_SET_NAME, "boss");
  run(inherit, NULL);
  if (fork() == 0) {
    before();
    prctl(PR_SET_NAME, "child");
    after();
    _exit(0);
  }
  wait(NULL);
}

static void for_each_task(void) {
  for (int i = 0; i < 100000; i++) prctl(PR_SET_NAME, i % 2 ? "idle" : "busy");
  prctl(PR_SET_NAME, "done");
}

static void by_system_call(void) {
  syscall(SYS_prctl, PR_SET_NAME, "raw");
  after();
}

int main(int argc, char** argv) {
  SCENARIO(at_creation)
  SCENARIO(by_themselves)
  SCENARIO(for_each_task)
  SCENARIO(by_system_call)
  return 2;
}
