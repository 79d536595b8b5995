// Goes deeper than --max-stack, and has a child that crashes. With an argument, it kills its recorder.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

void dive(int levels) { levels > 0 ? dive(levels - 1) : (void)usleep(2000); }

void crash(void) { *(volatile int*)64 = 0; }

void hang(void) {
  sleep(2);
  kill(getppid(), SIGKILL);
}

int main(int argc, char** argv) {
  if (fork() == 0) dive(20), crash();
  wait(NULL);
  if (argc > 1) hang();
}
