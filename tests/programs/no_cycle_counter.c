// Forbids itself the cycle counter, through the C library or past it, and goes on.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf back;

static void on_fault(int number) { siglongjmp(back, number); }

static void probe(void) {
  if (sigsetjmp(back, 1) == 0) {
    printf("read %d\n", __builtin_ia32_rdtsc() != 0);
  } else {
    puts("fault");
  }
}

static void nap(void) { usleep(5000); }

static void* work(void* unused) {
  nap();
  probe();
  return unused;
}

static void set_mode(const char* how, int mode) {
  strcmp(how, "raw") == 0 ? syscall(SYS_prctl, PR_SET_TSC, mode) : prctl(PR_SET_TSC, mode);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  setvbuf(stdout, NULL, _IONBF, 0);
  signal(SIGSEGV, on_fault);
  set_mode(argv[1], PR_TSC_SIGSEGV);
  work(NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) _exit(work(NULL) != NULL);
  wait(NULL);
  set_mode(argv[1], PR_TSC_ENABLE);
  work(NULL);
}
