#include <stdio.h>

int load_and_call(const char* name);

int main(int argc, char** argv) {
  printf("%d\n", load_and_call(argv[1]));
  return 0;
}
