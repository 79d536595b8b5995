// Makes main{load{leaf} work{nap leaf}}, of which nap and its callers take over 100 ms.
// usage: call_tree [EXIT-STATUS]
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int leaf(int x) { return x + 1; }
int load(void) { return leaf(1); }
void nap(void) { usleep(120000); }

int work(int x) {
  nap();
  return leaf(x);
}

int main(int argc, char** argv) {
  printf("result %d\n", work(load()));
  return argc > 1 ? atoi(argv[1]) : 0;
}
