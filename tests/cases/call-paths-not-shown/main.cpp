#include <unistd.h>

#include <cstdlib>

void right(int calls);
void left(int calls) {
  if (calls > 2) left(calls / 2), right(calls / 2);
}
void right(int calls) {
  if (calls > 2) left(calls / 2), right(calls / 2);
}

void visit(long calls);
void visit(int calls) {
  if (calls > 2) visit(calls / 2), visit(long{calls} / 2);
}
void visit(long calls) {
  if (calls > 2) visit(int(calls / 2)), visit(calls / 2);
}

void nap() { usleep(20000); }

int main(int argc, char** argv) {
  argv[1][0] == 'o' ? visit(atoi(argv[2])) : left(atoi(argv[2]));
  nap();
}
