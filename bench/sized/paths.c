/* Two functions walk a binary tree, so each call has a call path of its own. Usage: paths CALLS */
#include <stdlib.h>

void right(long calls);

void left(long calls) {
  if (calls > 1) left(calls / 2);
  if (calls > 2) right((calls - 1) / 2);
}

void right(long calls) {
  if (calls > 1) left(calls / 2);
  if (calls > 2) right((calls - 1) / 2);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  left(atol(argv[1]));
}
