#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  puts("started");
  if (argv[1][0] == 's')
    raise(SIGTSTP);
  else
    sleep(3);
}
