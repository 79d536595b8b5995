#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void step(void) { usleep(2000); }

int main(int argc, char** argv) {
  int count = atoi(argv[1]), release[2], ready[2];
  char byte;
  if (pipe(release) || pipe(ready)) return 1;
  for (int i = 0; i < count; i++) {
    if (fork()) continue;
    close(release[1]);
    step();
    _exit(write(ready[1], "x", 1) != 1 || read(release[0], &byte, 1) != 0);
  }
  for (int i = 0; i < count; i++)
    if (read(ready[0], &byte, 1) != 1) return 1;
  if (count > 1) usleep(600000);
  close(release[1]);
  while (wait(0) > 0) {
  }
  puts("done");
}
