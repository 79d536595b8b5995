/* Loads ./lib1.so to ./libCOUNT.so and keeps them, as a compiler at run time does.
 * Usage: libraries COUNT */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  long sum = 0;
  for (long i = 1; i <= atol(argv[1]); i++) {
    char name[32];
    snprintf(name, sizeof name, "./lib%ld.so", i);
    void* const library = dlopen(name, RTLD_NOW);
    if (library == NULL) return 1;
    sum += ((int (*)(void))dlsym(library, "one"))();
  }
  printf("%ld\n", sum);
}
