#include "libmcount/system.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <ctime>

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

std::uint64_t read_nanos(int clock) {
  timespec time{};
  system_call(SYS_clock_gettime, clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

BlockedSignals::BlockedSignals() {
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &kAllButFaults, &previous_, sizeof previous_);
}

BlockedSignals::~BlockedSignals() {
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_, nullptr, sizeof previous_);
}

// 0 is free, 1 held, and 2 held with sleepers.
bool try_to_lock(Lock& lock) {
  std::uint32_t free = 0;
  return lock.compare_exchange_strong(free, 1);
}

void unlock(Lock& lock) {
  if (lock.exchange(0) == 2) system_call(SYS_futex, &lock, FUTEX_WAKE_PRIVATE, 1);
}

Locked::Locked(Lock& lock) : lock_(lock) {
  if (try_to_lock(lock_)) return;
  while (lock_.exchange(2) != 0) system_call(SYS_futex, &lock_, FUTEX_WAIT_PRIVATE, 2);
}

Locked::~Locked() { unlock(lock_); }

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
