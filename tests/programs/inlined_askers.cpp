// Functions that allocate and write, none of which has a frame of its own.
#include <unistd.h>

#include <cstdlib>
#include <vector>

#define INLINED [[gnu::always_inline]] inline

void* volatile kept;
volatile int sink;

template <typename T>
struct PoolAllocator {
  INLINED T* allocate(std::size_t count) { return static_cast<T*>(malloc(count * sizeof(T))); }
};

INLINED void direct() { kept = malloc(100); }
INLINED void pooled() { kept = PoolAllocator<char>().allocate(200); }
INLINED void grow(std::vector<char>& bytes) { bytes.resize(300 + sink); }
INLINED void save() { sink = write(1, "saved\n", 6) != 6; }

INLINED void innermost() { kept = malloc(400); }
[[gnu::noinline]] void apart() {
  innermost();
  sink = 0;
}
INLINED void relay() { apart(); }
[[gnu::noinline]] void wrapper() {
  relay();
  sink = 0;
}

INLINED void step(std::vector<char>& bytes) {
  direct();
  pooled();
  grow(bytes);
  wrapper();
  save();
}

int main() {
  std::vector<char> bytes;
  step(bytes);
  kept = bytes.data();
}
