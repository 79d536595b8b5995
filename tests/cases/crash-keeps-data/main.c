// Does some work, then ends abruptly in the way named by $HOW.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "testing/assembly.h"

int work(int x) { return x + 1; }

void last_call(const char* how) {
  if (!strcmp(how, "segv")) *(volatile int*)8 = 1;
  if (!strcmp(how, "abort")) abort();
  if (!strcmp(how, "kill")) raise(SIGKILL);
  if (!strcmp(how, "_exit")) _exit(0);
  if (!strcmp(how, "exit")) exit(0);
  BREAKPOINT();
}

void stage(const char* how) {
  int n = 0;
  while (n < 50) n = work(n);
  printf("%d\n", n);
  fflush(stdout);
  usleep(20000);
  last_call(how);
}

__attribute__((constructor)) void early(void) {
  const char* how = getenv("HOW");
  if (!strcmp(how, "early-trap")) stage(how);
}

int main(void) {
  const char* how = getenv("HOW");
  stage(how);
  return 0;
}
