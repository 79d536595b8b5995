// Each scenario spends its time in calls that are far shorter than a millisecond.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

#define INLINED [[gnu::always_inline]] inline
#define APART extern "C" [[gnu::noinline]]
#define SPIN \
  for (int turn = 0; turn < 20000; turn++) sink = turn

volatile int sink;
char buffer[1 << 20];

// Enough for some dozens of samples even by the kernel's tick.
APART void repeat(void (*piece)()) {
  const clock_t end = clock() + CLOCKS_PER_SEC / 4;
  while (clock() < end) piece();
}

namespace physics {
INLINED void flux() { SPIN; }  // flux
INLINED static void sweep() { flux(); }
}  // namespace physics

APART void inlined() { physics::sweep(); }

APART void standard() {
  static std::vector<int> values(20000);
  sink = static_cast<int>(std::count(values.begin(), values.end(), +sink));  // standard
}

APART void runtime() {
  memset(buffer, sink, sizeof buffer - sink % 2);  // runtime
  sink = 0;
}

APART int compare(const void*, const void*) {
  SPIN;
  return 0;
}

APART void callback() {
  qsort(buffer, 2, 1, compare);
  sink = 0;
}

APART void vdso() {
  timespec now;
  for (int turn = 0; turn < 1000; turn++) clock_gettime(CLOCK_MONOTONIC, &now);
}

APART [[gnu::cold]] void rare() { sink = 0; }

APART void cold() {
  if (buffer[0] == 0) {
    rare();
    SPIN;
  }
  sink = 1;
}

APART void handler(int) { SPIN; }

APART void signalled() {
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  sink = 0;
}

APART void* worker(void*) {
  repeat(inlined);
  return nullptr;
}

APART void plugin(const char* path) {
  void* const library = dlopen(path, RTLD_NOW);
  repeat(reinterpret_cast<void (*)()>(dlsym(library, "entry")));
  dlclose(library);
}

APART void generated() {
#ifdef __x86_64__
  const unsigned char code[] = {0xb9, 0, 0, 1, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};  // Counts down.
#else
  const unsigned code[] = {0x52a00020, 0x71000400, 0x54ffffe1, 0xd65f03c0};
#endif
  auto* const page = static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  memcpy(page, code, sizeof code);
  __builtin___clear_cache(page, page + sizeof code);
  repeat(reinterpret_cast<void (*)()>(page));
}

int main(int, char** argv) {
  while (const char* const word = *++argv) {
    if (strcmp(word, "inlined") == 0) repeat(inlined);
    if (strcmp(word, "standard") == 0) repeat(standard);
    if (strcmp(word, "runtime") == 0) repeat(runtime);
    if (strcmp(word, "callback") == 0) repeat(callback);
    if (strcmp(word, "vdso") == 0) repeat(vdso);
    if (strcmp(word, "cold") == 0) repeat(cold);
    if (strcmp(word, "signalled") == 0) repeat(signalled);
    if (strcmp(word, "generated") == 0) generated();
    if (word[0] == '.') plugin(word);
    if (pthread_t thread; strcmp(word, "thread") == 0) {
      pthread_create(&thread, nullptr, worker, nullptr);
      pthread_join(thread, nullptr);
    }
  }
}
