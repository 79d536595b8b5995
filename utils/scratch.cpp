#include "utils/scratch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>

#include "utils/error.h"
#include "utils/scratch_file.h"
#include "utils/unique_fd.h"

namespace mixtrace {
namespace {

constexpr std::size_t kMostHeap = std::size_t{16} << 20;
constexpr std::size_t kLeastWindow = std::size_t{64} << 20;
constexpr std::chrono::milliseconds kEvictionPeriod{10};

// Blocks from the heap, and beyond kMostHeap from windows on a file that only grows.
class SpillingMemory final : public std::pmr::memory_resource {
  struct Window {
    char* begin = nullptr;
    std::size_t size = 0, used = 0;
    off_t offset = 0;

    bool contains(const char* address) const { return address >= begin && address < begin + used; }
  };

  void* do_allocate(std::size_t size, std::size_t alignment) override {
    const std::lock_guard lock(mutex_);
    if (heap_size_ + size <= kMostHeap) {
      heap_size_ += size;
      return std::pmr::new_delete_resource()->allocate(size, alignment);
    }
    size = whole_pages(size);
    alignment = std::max(alignment, page_size_);
    if (windows_.empty() || windows_.back().size - windows_.back().used < size + alignment)
      add_window(size + alignment);
    Window& window = windows_.back();
    window.used += -reinterpret_cast<std::uintptr_t>(window.begin + window.used) & (alignment - 1);
    // Reserved now, as a full disk would otherwise be a signal at some later store.
    const off_t offset = window.offset + static_cast<off_t>(window.used);
    if (const int error = ::posix_fallocate(file_.get(), offset, static_cast<off_t>(size)))
      fail(error);
    window.used += size;
    return window.begin + window.used - size;
  }

  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
    const std::lock_guard lock(mutex_);
    if (std::any_of(windows_.begin(), windows_.end(), [&](const Window& window) {
          return window.contains(static_cast<char*>(block));
        })) {
      ::madvise(block, whole_pages(size), MADV_REMOVE);  // If it fails, the space is free later.
      return;
    }
    heap_size_ -= size;
    std::pmr::new_delete_resource()->deallocate(block, size, alignment);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::size_t whole_pages(std::size_t size) const {
    return (size + page_size_ - 1) / page_size_ * page_size_;
  }

  [[noreturn]] static void fail(int error) {
    throw Error("cannot keep working data in " + scratch_directory(), std::strerror(error),
                "set TMPDIR to a directory on a disk with room, or select fewer ranks");
  }

  void add_window(std::size_t least_size) {
    if (!file_) {
      file_ = open_scratch_file();
      if (!file_) fail(errno);
      std::thread(&SpillingMemory::evict_for_ever, this).detach();
    }
    Window window;
    if (!windows_.empty())
      window.offset = windows_.back().offset + static_cast<off_t>(windows_.back().size);
    window.size = whole_pages(
        std::max({least_size, kLeastWindow, static_cast<std::size_t>(window.offset) / 4}));
    void* const address = ::mmap(nullptr, window.size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                 file_.get(), window.offset);
    if (address == MAP_FAILED) fail(errno);
    window.begin = static_cast<char*>(address);
    windows_.push_back(window);
  }

  // Batch systems count the pages that a process has mapped. The file keeps their content.
  void evict_for_ever() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (;;) {
      std::this_thread::sleep_for(kEvictionPeriod);
      const std::lock_guard lock(mutex_);
      for (const Window& window : windows_) ::madvise(window.begin, window.used, MADV_DONTNEED);
    }
  }

  const std::size_t page_size_ = ::sysconf(_SC_PAGESIZE);
  std::mutex mutex_;
  std::size_t heap_size_ = 0;
  UniqueFd file_;
  std::vector<Window> windows_;
};

}  // namespace

// Never destroyed, as its thread runs until the process ends.
std::pmr::memory_resource& scratch_memory() {
  static auto* const pool = new std::pmr::synchronized_pool_resource(new SpillingMemory);
  return *pool;
}

}  // namespace mixtrace
