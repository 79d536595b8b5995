#include <dlfcn.h>
#include <stdio.h>

int visit(const char* path, int n) {
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  int result = ((int (*)(int))dlsym(handle, "entry"))(n);
  dlclose(handle);
  return result;
}

int main(int argc, char** argv) {
  for (int round = 0; round < argv[3][0] - '0'; round++) {
    printf("%d\n", visit(argv[1], 2));
    printf("%d\n", visit(argv[2], 5));
  }
  return 0;
}
