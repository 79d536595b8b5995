// Every way to make a task. Each new one calls work() once.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static char* again[] = {NULL, "work", NULL};
static char stack[65536] __attribute__((aligned(16)));

TRACED void work(void) { FILLER(); }
TRACED void await(long pid) {
  int status = -1;
  waitpid((pid_t)pid, &status, __WALL);
  printf("%d\n", status);
}
TRACED int cloned(void* unused) {
  work();
  return unused != NULL;
}
TRACED void* threaded(void* unused) {
  work();
  return unused;
}

void raw_clone(void) {
  const long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (pid == 0) _exit(cloned(NULL));
  await(pid);
}
void clone_a_copy(void) { await(clone(cloned, stack + sizeof stack, SIGCHLD, NULL)); }
void clone_sharing_memory(void) {
  const int pid = clone(cloned, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  for (int i = 0; i < 10000; i++) work();
  await(pid);
}
void fork_without_handlers(void) {
  const int pid = _Fork();
  if (pid == 0) _exit(cloned(NULL));
  await(pid);
}
void become_a_daemon(void) {
  if (daemon(1, 1) == 0) usleep(50000);
  work();
}
TRACED void* forking(void* unused) {
  const int pid = fork();
  if (pid == 0) _exit(cloned(NULL));
  await(pid);
  return unused;
}
void fork_in_threads(void) {
  pthread_t threads[8];
  for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, forking, NULL);
  for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}
TRACED void* replacing(void* unused) {
  execv(again[0], again);
  return unused;
}
void exec_in_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, replacing, NULL);
  pthread_join(thread, NULL);
}
void failed_exec(void) {
  printf("%d\n", execl("/nonexistent", "none", NULL));
  work();
}
void exec_with_no_environment(void) { execve(again[0], again, NULL); }
void exec_by_descriptor(void) { fexecve(open(again[0], O_RDONLY), again, environ); }
void spawn_with_its_own_preload(void) {
  pid_t pid = 0;
  posix_spawn(&pid, again[0], NULL, NULL, again, (char*[]){"LD_PRELOAD=libm.so.6", NULL});
  await(pid);
}
void main_thread_ends_first(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, threaded, NULL);
  pthread_exit(NULL);
}
void smallest_stack(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  printf("%d\n", pthread_create(&thread, &attributes, threaded, NULL));
  pthread_join(thread, NULL);
}
void open_mp(void) {
#pragma omp parallel num_threads(4)
  work();
}

// Some runtimes find the auxiliary vector by walking past the environment.
void print_environment(void) {
  char** entry = environ;
  for (; *entry != NULL; entry++) puts(*entry);
  const unsigned long* vector = (const unsigned long*)(entry + 1);
  while (vector[0] != AT_NULL && vector[0] != AT_PAGESZ) vector += 2;
  printf("%lu %lu\n", vector[0], vector[1]);
}
void print_environment_of_a_child(void) { execl(again[0], "child", "print_environment", NULL); }

int main(int argc, char** argv) {
  again[0] = argv[0];
  SCENARIO(work)
  SCENARIO(raw_clone)
  SCENARIO(clone_a_copy)
  SCENARIO(clone_sharing_memory)
  SCENARIO(fork_without_handlers)
  SCENARIO(become_a_daemon)
  SCENARIO(fork_in_threads)
  SCENARIO(exec_in_a_thread)
  SCENARIO(failed_exec)
  SCENARIO(exec_with_no_environment)
  SCENARIO(exec_by_descriptor)
  SCENARIO(spawn_with_its_own_preload)
  SCENARIO(main_thread_ends_first)
  SCENARIO(smallest_stack)
  SCENARIO(open_mp)
  SCENARIO(print_environment)
  SCENARIO(print_environment_of_a_child)
  return 2;
}
