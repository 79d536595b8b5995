// usage: plugin_host LIBRARY FLAGS. Loads the library twice, and calls its `entry` each time.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  for (int round = 0; argc == 3 && round < 2; round++) {
    void* library = dlopen(argv[1], (int)strtol(argv[2], NULL, 0));
    if (library == NULL) return puts(dlerror());
    printf("%d\n", ((int (*)(int))dlsym(library, "entry"))(round));
    dlclose(library);
  }
  return 0;
}
