/* Passes a string often, takes its page away, and passes it again. The argument says how faults
 * are treated by then. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char* page;
static size_t page_size;

__attribute__((noinline)) void text(const char* string) { __asm__ volatile("" : : "r"(string)); }

static void on_signal(int number) {
  text(page + 3);
  if (number == SIGSEGV) mprotect(page, page_size, PROT_READ);
}

static void* run(void* argument) {
  const char* const how = argument;
  sigset_t all;
  sigfillset(&all);
  const int file = memfd_create("page", 0);
  if (ftruncate(file, (off_t)page_size) != 0) return NULL;
  page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  memcpy(page + 3, "here and now", sizeof "here and now");
  if (strcmp(how, "blocked-early") == 0) pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (int i = 0; i < 5; i++) text(page + 3);

  if (strcmp(how, "truncated") == 0) {
    if (ftruncate(file, 0) != 0) return NULL;
  } else {
    mprotect(page, page_size, PROT_NONE);
  }
  if (strcmp(how, "blocked") == 0) sigprocmask(SIG_BLOCK, &all, NULL);
  if (strcmp(how, "ignored") == 0) signal(SIGSEGV, SIG_IGN);
  if (strcmp(how, "in-handler") == 0) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_mask = all}, NULL);
    raise(SIGUSR1);
  } else if (strcmp(how, "in-fault-handler") == 0) {
    signal(SIGSEGV, on_signal);
    printf("%c\n", *(volatile char*)(page + 3));
  } else {
    text(page + 3);
  }
  puts("done");
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  page_size = (size_t)sysconf(_SC_PAGESIZE);
  if (strcmp(argv[1], "in-thread") != 0) return run(argv[1]) != NULL;
  pthread_t thread;
  pthread_create(&thread, NULL, run, argv[1]);
  return pthread_join(thread, NULL);
}
