#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void call(void) {}

static void calls(int count) {
  while (count--) call();
}

static long shared_kilobytes(void) {
  char line[256];
  long kilobytes = -1;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "RssShmem: %ld", &kilobytes);
  fclose(status);
  return kilobytes;
}

int main(int argc, char** argv) {
  const long before = shared_kilobytes();
  for (int i = 0; i < 12; i++) calls(3000), usleep(300000);
  // The recorder may be late on a busy machine.
  for (int i = 0; i < 20 && shared_kilobytes() - before > atol(argv[1]); i++) usleep(100000);
  printf("%ld\n", shared_kilobytes() - before);
  // Past the end of the ring, and then a burst into the pages that were given back.
  for (int i = 0; i < 6; i++) calls(6000), usleep(300000);
  calls(300000);
}
