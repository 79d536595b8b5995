#include <dlfcn.h>
#include <stdio.h>

int load_and_call(const char* name) {
  void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!handle) return puts(dlerror()), -1;
  return ((int (*)(int))dlsym(handle, "plugin_answer"))(2);
}
