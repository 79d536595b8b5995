// The runtime is a guest. It runs inside any function of the traced program, malloc and signal
// handlers included, and the C library may be hooked itself. So, in all of libmcount:
//
//   - no call into the C library, but where a comment says why it is safe; errno stays untouched;
//   - no lock on an event's path, and signals are blocked while any lock is held;
//   - general registers only, and little stack.
#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/machine.h"

#define MIXTRACE_EXPORT extern "C" __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

template <typename T>
long as_word(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Returns -errno on failure.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
  const long words[6] = {as_word(arguments)...};
  return machine::system_call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

inline constinit std::uint64_t page_size = machine::kSmallestPageSize;  // Set at the start.

inline int current_tid() { return static_cast<int>(system_call(SYS_gettid)); }
inline int current_pid() { return static_cast<int>(system_call(SYS_getpid)); }

// The only rival for a thread's state is a handler on that thread: ordering the compiler is enough.
inline void order_for_signals() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// These return null on failure.
void* map_memory(std::uint64_t address, std::size_t size, int protection, int flags, int fd = -1);
void* map_private(std::size_t size);
void unmap(const void* address, std::size_t size);

std::size_t string_length(const char* text);

std::uint64_t read_nanos(int clock);

constexpr std::uint64_t signal_bit(int number) { return std::uint64_t{1} << (number - 1); }

class BlockedSignals {
 public:
  // A fault while its signal is blocked would kill the program without running its handler.
  static constexpr std::uint64_t kAllButFaults =
      ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS));

  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  std::uint64_t previous_ = 0;
};

using Lock = std::atomic<std::uint32_t>;

// For who cannot wait. Signals must be blocked.
bool try_to_lock(Lock& lock);
void unlock(Lock& lock);

class Locked {
 public:
  explicit Locked(Lock& lock);
  Locked(const Locked&) = delete;
  ~Locked();

 private:
  BlockedSignals blocked_;
  Lock& lock_;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
