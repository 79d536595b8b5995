// Prints what a process inherits from the one that starts it.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int main(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    if (action.sa_handler == SIG_IGN) printf("signal %d is ignored\n", number);
    if (sigismember(&blocked, number)) printf("signal %d is blocked\n", number);
  }
  for (int fd = 0; fd < 1024; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d is open\n", fd);
  }
  printf("umask %o, LESS is %s\nend\n", umask(0), getenv("LESS") ? "set" : "unset");
  return 0;
}
