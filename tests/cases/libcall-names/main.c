#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int probe(const char* name) { return getenv(name) != NULL || getppid() < 0; }

int main(void) {
  int found = 0;
  for (int i = 0; i < 3; i++) found += probe("NO_SUCH_VARIABLE");
  for (int i = 0; i < 2; i++) found += rand() < 0;
  printf("%d\n", found);
  return 0;
}
