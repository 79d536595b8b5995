#include <stdlib.h>

void right(int depth);
void left(int depth) {
  if (depth) left(depth - 1), right(depth - 1);
}
void right(int depth) {
  if (depth) left(depth - 1), right(depth - 1);
}

int main(int argc, char** argv) { left(atoi(argv[1])); }
