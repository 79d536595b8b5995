#include "recorder/shared_memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <climits>

#include "utils/error.h"
#include "utils/text.h"

namespace mixtrace::recorder {

// The seals keep a traced process from shrinking it under our feet.
SharedMemory::SharedMemory(std::size_t size)
    : fd_(::memfd_create("mixtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING)), size_(size) {
  void* base = MAP_FAILED;
  if (fd_ && ::ftruncate(fd_.get(), static_cast<off_t>(size)) == 0) {
    ::fcntl(fd_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
    base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd_.get(), 0);
  }
  if (base == MAP_FAILED) {
    throw Error("cannot make " + byte_size(size) + " of shared memory", errno_text(errno),
                "raise the limits that `ulimit -a` shows, or ask for less with -b");
  }
  base_ = static_cast<char*>(base);
}

SharedMemory::~SharedMemory() { ::munmap(base_, size_); }

Control::Control() {
  static_assert(sizeof(pthread_mutex_t) <= sizeof(protocol::ControlPage::life));
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(life(), &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  ::pthread_mutex_lock(life());
}

Control::~Control() {
  page().stopped = 1;
  ::pthread_mutex_unlock(life());
}

void Control::wait_for_doorbell(std::uint32_t seen, std::chrono::nanoseconds timeout) const {
  const timespec limit{.tv_sec = timeout.count() / 1'000'000'000,
                       .tv_nsec = timeout.count() % 1'000'000'000};
  ::syscall(SYS_futex, &page().doorbell, FUTEX_WAIT, seen, &limit);
}

void Control::ring_doorbell() const {
  page().doorbell++;
  wake_sleepers(page().doorbell);
}

void wake_sleepers(std::atomic<std::uint32_t>& futex) {
  ::syscall(SYS_futex, &futex, FUTEX_WAKE, INT_MAX);
}

}  // namespace mixtrace::recorder
