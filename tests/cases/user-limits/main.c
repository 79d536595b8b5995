#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argv[1][0] == 'l' && mlockall(MCL_CURRENT | MCL_FUTURE)) return puts("cannot lock"), 1;
  usleep(100000);
  puts("done");
}
