// Calls before main and after it.
#include <pthread.h>

#include <cstdlib>

#include "scenario.h"

#define STAGE(name) \
  extern "C" TRACED void name() { printf("%s\n", #name); }
STAGE(earliest)
STAGE(in_constructor)
STAGE(in_static_constructor)
STAGE(in_thread_local_destructor)
STAGE(in_key_destructor)
STAGE(in_exit_handler)
STAGE(in_static_destructor)
STAGE(in_destructor)

[[gnu::used, gnu::section(".preinit_array")]] static void (*preinit)() = earliest;
[[gnu::constructor(200)]] static void first() { in_constructor(); }
[[gnu::destructor]] static void last() { in_destructor(); }

static struct Static {
  Static() { in_static_constructor(); }
  ~Static() { in_static_destructor(); }
} instance;

struct Local {
  ~Local() { in_thread_local_destructor(); }
};

static pthread_key_t key;

// Sets its value again, so that it runs in every round of destructors.
static void destroy(void* value) {
  in_key_destructor();
  pthread_setspecific(key, value);
}

static void* run(void* /*unused*/) {
  thread_local Local local;
  pthread_setspecific(key, &local);
  return nullptr;
}

int main() {
  pthread_t thread{};
  pthread_key_create(&key, destroy);
  pthread_create(&thread, nullptr, run, nullptr);
  pthread_join(thread, nullptr);
  return atexit(in_exit_handler);
}
