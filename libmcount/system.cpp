#include "libmcount/system.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <csignal>

namespace mixtrace::runtime {

void* map_memory(std::uint64_t address, std::size_t size, int protection, int flags, int fd) {
  const long result = system_call(SYS_mmap, address, size, protection, flags, fd, 0);
  return result < 0 ? nullptr : reinterpret_cast<void*>(result);
}

void* map_private(std::size_t size) {
  return map_memory(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}

void unmap(const void* address, std::size_t size) { system_call(SYS_munmap, address, size); }

std::size_t string_length(const char* text) {
  std::size_t length = 0;
  while (text[length] != '\0') length++;
  return length;
}

BlockedSignals::BlockedSignals() {
  // A fault while its signal is blocked would kill the program without running its handler.
  const std::uint64_t all = ~(std::uint64_t{1} << (SIGSEGV - 1) | std::uint64_t{1} << (SIGBUS - 1) |
                              std::uint64_t{1} << (SIGSYS - 1));
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &all, &previous_, sizeof all);
}

BlockedSignals::~BlockedSignals() {
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_, nullptr, sizeof previous_);
}

// 0 is free, 1 held, and 2 held with sleepers.
Locked::Locked(Lock& lock) : lock_(lock) {
  std::uint32_t free = 0;
  if (lock_.compare_exchange_strong(free, 1)) return;
  while (lock_.exchange(2) != 0) system_call(SYS_futex, &lock_, FUTEX_WAIT_PRIVATE, 2);
}

Locked::~Locked() {
  if (lock_.exchange(0) == 2) system_call(SYS_futex, &lock_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace mixtrace::runtime

// The compiler may call these to copy or clear a struct. The C library's use vector registers.
extern "C" void* memcpy(void* to, const void* from, std::size_t size) noexcept {
  struct [[gnu::packed, gnu::may_alias]] Word {
    std::uint64_t bits;
  };
  const std::size_t words = size / sizeof(Word);
  for (std::size_t i = 0; i < words; i++)
    static_cast<volatile Word*>(to)[i].bits = static_cast<const Word*>(from)[i].bits;
  for (std::size_t i = words * sizeof(Word); i < size; i++)
    static_cast<volatile char*>(to)[i] = static_cast<const char*>(from)[i];
  return to;
}

extern "C" void* memset(void* to, int value, std::size_t size) noexcept {
  auto* target = static_cast<volatile char*>(to);
  for (std::size_t i = 0; i < size; i++) target[i] = static_cast<char>(value);
  return to;
}

// They are built-ins, whose visibility the compiler will not change.
asm(".hidden memcpy, memset");
