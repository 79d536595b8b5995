// Uses the signal that ticks come on, and prints all that it can learn of it. It computes between
// its steps, so that ticks arrive.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t handled, last_code;
static volatile unsigned sink;

static void compute(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;) {
    for (int i = 0; i < 20000; i++) sink = sink + 1;
  }
}

static void show(const char* when) {
  compute();
  sigset_t mask, pending;
  struct sigaction action;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  sigpending(&pending);
  sigaction(SIGURG, NULL, &action);
  printf("%s: blocked %d, pending %d, handled %d, code %d, default %d, flags %x\n", when,
         sigismember(&mask, SIGURG), sigismember(&pending, SIGURG), handled, last_code,
         action.sa_handler == SIG_DFL, action.sa_flags);
  fflush(stdout);
}

static void count(int number, siginfo_t* info, void* context) {
  handled++;
  last_code = info->si_code;
}

static void show_in_handler(int number) { show("in a handler"); }

static void block_urgent(int number) {
  sigset_t urgent;
  sigemptyset(&urgent);
  sigaddset(&urgent, SIGURG);
  sigprocmask(SIG_BLOCK, &urgent, NULL);
}

static void use_much_stack(int number) {
  volatile char large[1 << 20];
  for (int at = sizeof large - 1; at >= 0; at -= 512) large[at] = 1;
  handled++;
}

static volatile sig_atomic_t has_timed_out;

static void* pester(void* thread) {
  while (!has_timed_out) {
    pthread_kill(*(pthread_t*)thread, SIGURG);
    usleep(1000);
  }
  return NULL;
}

static void report(const char* what, long result) { printf("%s: %ld, %d\n", what, result, errno); }

static void wait_while_pestered(void) {
  pthread_t self = pthread_self(), sender;
  pthread_create(&sender, NULL, pester, &self);
#ifndef EMULATED  // Unlike Linux, qemu-user does not count down the timeout of a ppoll that fails.
  printf("polled %d\n", poll(NULL, 0, 100));
#endif
  const struct timespec brief = {0, 20000000};
  sigset_t unused;
  sigemptyset(&unused);
  sigaddset(&unused, SIGUSR1);
  report("waited for a signal", sigtimedwait(&unused, NULL, &brief));
  int word = 0, ends[2];
  report("waited on a futex", syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &brief));
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval));
  report("read a socket", read(ends[0], &word, sizeof word));
  printf("slept %d\n", usleep(100000));
  has_timed_out = 1;
  pthread_join(sender, NULL);
}

static void* show_in_thread(void* when) {
  show(when);
  return NULL;
}

static void show_in_others(char* self) {
  pthread_t thread;
  pthread_create(&thread, NULL, show_in_thread, "in a thread");
  pthread_join(thread, NULL);
  if (fork() == 0) {
    show("in a child");
    execl(self, self, "after exec", (char*)NULL);
  }
  wait(NULL);
  pid_t child;
  posix_spawn(&child, self, NULL, NULL, (char*[]){self, "spawned", NULL}, environ);
  wait(NULL);
}

int main(int argc, char** argv) {
  show(argc > 1 ? argv[1] : "at the start");
  if (argc > 1) return 0;
  sigset_t urgent, all, none;
  sigemptyset(&none);
  sigemptyset(&urgent);
  sigaddset(&urgent, SIGURG);
  sigfillset(&all);

  raise(SIGURG);
  wait_while_pestered();
  show("ignored");
  signal(SIGURG, use_much_stack);
  signal(SIGUSR2, block_urgent);
  raise(SIGUSR2);
  raise(SIGURG);
  show("after a handler that blocked it");
  sigaction(SIGURG, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL);
  raise(SIGURG);
  kill(getpid(), SIGURG);
  show("handled");

  sigprocmask(SIG_BLOCK, &urgent, NULL);
  show_in_others(argv[0]);
  raise(SIGURG);
  show("held back");
  sigprocmask(SIG_UNBLOCK, &urgent, NULL);
  show("let through");

  sigprocmask(SIG_SETMASK, &all, NULL);
  show_in_others(argv[0]);
  kill(getpid(), SIGURG);
  compute();
  printf("taken %d\n", sigwaitinfo(&all, NULL));
  compute();
  printf("then %d\n", sigtimedwait(&all, NULL, &(struct timespec){0, 1000}));
  raise(SIGURG);
  sigsuspend(&none);
  show("suspended");
  sigprocmask(SIG_UNBLOCK, &urgent, NULL);
  show("open alone");
  sigprocmask(SIG_SETMASK, &none, NULL);

  struct sigaction full = {.sa_handler = show_in_handler, .sa_mask = all}, seen;
  sigaction(SIGUSR1, &full, NULL);
  sigaction(SIGUSR1, NULL, &seen);
  printf("in the handler's mask %d\n", sigismember(&seen.sa_mask, SIGURG));
  raise(SIGUSR1);
  sigaction(SIGURG,
            &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESETHAND},
            NULL);
  raise(SIGURG);
  raise(SIGURG);
  show("reset");
}
