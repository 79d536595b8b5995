// Starts a child in the way named by argv[1]. Parent and child each call work() a known number of
// times.
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;

int work(int x) { return 2 * x + 1; }

int child_part(int n) {
  int x = 0;
  while (n--) x = work(x);
  printf("child %d\n", x);
  return fflush(stdout);
}

int launch(const char* how) {
  char *args[] = {"./app", "child", NULL}, *no_environment[] = {NULL};
  int status = -1;
  pid_t pid = 0;
  if (!strcmp(how, "system")) return system("./app child");
  if (!strcmp(how, "spawn")) {
    posix_spawn(&pid, args[0], NULL, NULL, args, environ);
  } else if (!strcmp(how, "vfork")) {
    if ((pid = vfork()) == 0) {
      execv(args[0], args);
      _exit(9);
    }
  } else if ((pid = fork()) == 0) {
    if (!strcmp(how, "fork")) exit(child_part(7));
    execve(args[0], args, strcmp(how, "empty-env") ? environ : no_environment);
    _exit(9);
  }
  waitpid(pid, &status, 0);
  return status;
}

int main(int argc, char** argv) {
  if (!strcmp(argv[1], "child")) return child_part(7);
  int x = work(0), status = launch(argv[1]);
  printf("parent %d, status %d\n", work(x), status);
  return 0;
}
