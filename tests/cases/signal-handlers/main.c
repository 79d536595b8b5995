// altstack: a handler on an alternate stack that lies above the interrupted frames.
// escape: that handler leaves by siglongjmp. storm: a fast timer interrupts traced calls.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

static sigjmp_buf env;
static volatile sig_atomic_t seen, escape;

void count_signal(int by) { seen += by; }

void handler(int number) {
  count_signal(number > 0);
  if (escape) siglongjmp(env, 1);
}

long mix(long x) { return (x * 31 + 7) % 1000003; }

void provoke(int number) { raise(number); }

void round_trip(int number) {
  if (!sigsetjmp(env, 1)) provoke(number);
  mix(number);
}

int main(int argc, char** argv) {
  char stack[1 << 17];
  stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART};
  sigaltstack(&alternate, NULL);
  sigaction(SIGALRM, &action, NULL);
  if (!strcmp(argv[1], "storm")) {
    struct itimerval every = {{0, 200}, {0, 200}}, never = {0};
    long x = 1;
    setitimer(ITIMER_REAL, &every, NULL);
    for (int i = 0; i < 500000; i++) x = mix(x);
    setitimer(ITIMER_REAL, &never, NULL);
    printf("%ld\n", x);
    return 0;
  }
  escape = !strcmp(argv[1], "escape");
  for (int i = 0; i < 4; i++) round_trip(SIGALRM);
  printf("%d\n", seen);
  return 0;
}
