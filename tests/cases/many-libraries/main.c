#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int sum = 0;
  for (int i = 1; i <= atoi(argv[1]); i++) {
    char name[32];
    sprintf(name, "./lib%d.so", i);
    sum += ((int (*)(void))dlsym(dlopen(name, RTLD_NOW), "one"))();
  }
  printf("%d\n", sum);
}
