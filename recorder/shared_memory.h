// Memory to share with traced processes. It is a memfd, so nothing is left in /dev/shm and the size
// of that does not matter.
#pragma once

#include <pthread.h>

#include <chrono>
#include <cstddef>

#include "protocol/ring.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class SharedMemory {
 public:
  // Throws Error.
  explicit SharedMemory(std::size_t size);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  template <typename T>
  T* at(std::size_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }
  int fd() const { return fd_.get(); }
  void close_fd() { fd_ = UniqueFd(); }

 private:
  UniqueFd fd_;
  std::size_t size_;
  char* base_ = nullptr;
};

// The page that all traced processes see. They take the recorder for alive while the thread that
// made this object lives.
class Control {
 public:
  Control();
  ~Control();

  protocol::ControlPage& page() const { return *memory_.at<protocol::ControlPage>(0); }
  int fd() const { return memory_.fd(); }

  // Returns at once if the doorbell no longer shows `seen`.
  void wait_for_doorbell(std::uint32_t seen, std::chrono::nanoseconds timeout) const;
  void ring_doorbell() const;

 private:
  pthread_mutex_t* life() const {
    return memory_.at<pthread_mutex_t>(offsetof(protocol::ControlPage, life));
  }

  SharedMemory memory_{sizeof(protocol::ControlPage)};
};

void wake_sleepers(std::atomic<std::uint32_t>& futex);

}  // namespace mixtrace::recorder
