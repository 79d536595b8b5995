#include <stdio.h>
#include <stdlib.h>

long dive(long depth) { return depth == 1 ? 1 : 1 + dive(depth - 1); }

long surface(long x) { return -x; }

int main(int argc, char** argv) {
  printf("%ld\n", surface(dive(atol(argv[1]))));
  return 0;
}
