// Each function allocates amounts that test_memory.py knows.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#define OUTLINE extern "C" [[gnu::noinline]]

namespace {

constexpr std::size_t kPiece = 1 << 16;  // Whole pages on any machine.
volatile std::size_t too_much = ~std::size_t{0} / 4;

// Keeps the compiler from removing an allocation, or ending a function with it.
template <typename T>
[[gnu::always_inline]] inline T* used(T* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

// No function, or the pages would be charged to it.
#define MAP(size, at, access, fixed) \
  used(static_cast<char*>(mmap(at, size, access, MAP_PRIVATE | MAP_ANONYMOUS | (fixed), -1, 0)))

template <typename T>
struct CountingAllocator {
  using value_type = T;
  [[gnu::noinline]] T* allocate(std::size_t count) {
    return used(static_cast<T*>(std::malloc(count * sizeof(T))));
  }
  void deallocate(T* block, std::size_t /*count*/) { std::free(block); }
};

}  // namespace

OUTLINE void with_malloc() {
  for (int i = 0; i < 10; i++) std::free(used(std::malloc(100)));
}
OUTLINE void with_tiny_blocks() {
  void* blocks[100];
  for (void*& block : blocks) block = used(std::malloc(3));
  for (void* block : blocks) std::free(block);
}
OUTLINE void with_calloc() { std::free(used(std::calloc(7, 300))); }
OUTLINE void with_realloc() {
  void* block = used(std::realloc(nullptr, 10));
  block = used(std::realloc(block, 5'000'000));
  if (used(std::realloc(used(block), too_much)) != nullptr || errno != ENOMEM) std::abort();
  std::free(block);
}
OUTLINE void with_alignment() {
  void* first = nullptr;
  if (posix_memalign(&first, 64, 1000) != 0) std::abort();
  void* const blocks[] = {used(first), used(std::aligned_alloc(256, 512)), used(memalign(128, 30)),
                          used(valloc(4))};
  for (void* block : blocks) std::free(block);
}
OUTLINE void with_new() {
  delete used(new long);
  delete[] used(new char[1000]);
  delete used(new (std::nothrow) int);
  operator delete (used(operator new (100, std::align_val_t{64})), std::align_val_t{64});
}
OUTLINE void with_strdup() { std::free(used(strdup(used("123456789")))); }
OUTLINE void with_containers() {
  const std::vector<int> numbers(250);
  const auto one = std::make_unique<double>();
  const std::vector<char, CountingAllocator<char>> letters(40);
  used(numbers.data()), used(one.get()), used(letters.data());
}
OUTLINE void with_mmap() {
  char* const start = MAP(8 * kPiece, nullptr, PROT_READ, 0);
  munmap(start + kPiece, kPiece);
  MAP(2 * kPiece, start + 3 * kPiece, PROT_NONE, MAP_FIXED);
  munmap(start + 6 * kPiece, 2 * kPiece);  // Pieces 0, 2 and 5 stay.
}
OUTLINE void with_mremap() {
  void* const moved =
      used(mremap(MAP(kPiece, nullptr, PROT_READ, 0), kPiece, 4 * kPiece, MREMAP_MAYMOVE));
  munmap(moved, 4 * kPiece);
}
OUTLINE void failing() {
  if (used(std::malloc(too_much)) != nullptr || errno != ENOMEM) std::abort();
  try {
    used(operator new(too_much));
  } catch (const std::bad_alloc&) {
    std::puts("caught");
  }
}
OUTLINE void leaking() {
  used(std::malloc(11));
  used(std::malloc(1 << 20));
}
OUTLINE void* shared_helper(std::size_t size) { return used(std::malloc(size)); }
OUTLINE void first_user() { std::free(used(shared_helper(300))); }
OUTLINE void second_user() { std::free(used(shared_helper(500))); }

OUTLINE void family() {
  with_malloc(), with_tiny_blocks(), with_calloc(), with_realloc(), with_alignment(), with_new();
  failing(), with_strdup(), with_containers(), with_mmap(), with_mremap(), leaking();
  first_user(), second_user();
  used("");
}

OUTLINE void* produce() { return used(std::malloc(48)); }
OUTLINE void threads() {
  std::vector<std::vector<void*>> blocks(4, std::vector<void*>(5000));
  const auto in_parallel = [&](auto work) {
    std::vector<std::thread> workers;
    workers.reserve(blocks.size());
    for (std::size_t i = 0; i < blocks.size(); i++) workers.emplace_back(work, i);
    for (std::thread& worker : workers) worker.join();
  };
  for (int round = 0; round < 3; round++) {
    in_parallel([&](std::size_t i) { std::ranges::generate(blocks[i], produce); });
    in_parallel([&](std::size_t i) { std::ranges::for_each(blocks[(i + 1) % 4], std::free); });
  }
}

OUTLINE void* parent_keeps() { return used(std::malloc(1000)); }
OUTLINE void* parent_frees() { return used(std::malloc(2000)); }
OUTLINE void child_leaks() { used(std::malloc(77)); }
OUTLINE void forks() {
  void* const kept = parent_keeps();
  void* const freed = parent_frees();
  if (fork() == 0) {
    child_leaks();
    std::free(kept);
    std::free(parent_frees());
    _exit(0);
  }
  wait(nullptr);
  std::free(freed);
}

OUTLINE void churn(long count) {
  for (long i = 0; i < count; i++) std::free(used(std::malloc(24)));
}

OUTLINE void spike_and_stay() {
  std::free(used(std::malloc(64 << 20)));
  used(std::malloc(8 << 20));
}

OUTLINE int descend(int depth) {
  if (depth == 0) with_calloc();
  return depth == 0 ? 0 : *used(&depth) + descend(depth - 1);
}

OUTLINE void run_plugin(const char* file) {
  void* const plugin = dlopen(file, RTLD_NOW);
  reinterpret_cast<void (*)()>(dlsym(plugin, "start"))();
  dlclose(plugin);
  used("");
}

int main(int argc, char** argv) {
  const std::string_view scenario = argv[1];
  std::puts(argv[1]);
  std::fflush(stdout);
  if (scenario == "family") family();
  if (scenario == "threads") threads();
  if (scenario == "forks") forks();
  if (scenario == "churn") churn(std::atol(argv[2]));
  if (scenario == "deep") descend(100);
  for (int i = 2; scenario == "plugins" && i < argc; i++) run_plugin(argv[i]);
  if (scenario == "killed") {
    spike_and_stay();
    std::raise(SIGKILL);
  }
  return 0;
}
