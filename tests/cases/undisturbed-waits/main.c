#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t handled;
static volatile double sink;

static void count(int signal) { handled++; }

__attribute__((noipa)) static void kernel(void) {
  for (int i = 0; i < 4; i++) sink = sink * 0.999 + 1;
}

static void compute(int calls) {
  for (int i = 0; i < calls; i++) kernel();
}

static int members(const sigset_t* set) {
  int found = 0;
  for (int signal = 1; signal < NSIG; signal++) found += sigismember(set, signal) == 1;
  return found;
}

int main(int argc, char** argv) {
  const struct timespec moment = {0, 1000};
  sigset_t all, none, seen;
  sigfillset(&all);
  sigemptyset(&none);
  int interrupted = 0, taken = 0;
  if (strcmp(argv[1], "handlers") == 0) {
    for (int signal = 1; signal < NSIG; signal++)
      sigaction(signal, &(struct sigaction){.sa_handler = count}, NULL);
    raise(SIGURG);
    raise(SIGPROF);
  }
  const int blocked = strcmp(argv[1], "blocked") == 0 || strcmp(argv[1], "exec") == 0;
  if (blocked) sigprocmask(SIG_BLOCK, &all, NULL);
  for (int round = 0; round < 1500; round++) {
    compute(5000 + round % 7 * 1000);
    if (blocked) taken += sigtimedwait(&all, NULL, &moment) > 0;
    interrupted += nanosleep(&moment, NULL) != 0 && errno == EINTR;
    interrupted += ppoll(NULL, 0, &moment, &none) != 0 && errno == EINTR;
  }
  compute(500000);
  sigpending(&seen);
  printf("handled %d, interrupted %d, taken %d, pending %d, ", handled, interrupted, taken,
         members(&seen));
  sigprocmask(SIG_BLOCK, NULL, &seen);
  printf("blocked %d\n", members(&seen));
  fflush(stdout);
  if (strcmp(argv[1], "exec") == 0) execl(argv[0], argv[0], "plain", (char*)NULL);
}
