// Memory to share with traced processes. It is a memfd, so nothing is left in /dev/shm and the size
// of that does not matter.
#pragma once

#include <pthread.h>

#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "protocol/filter_machine.h"
#include "protocol/function_table.h"
#include "protocol/ring.h"
#include "recorder/system/mailroom.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class SharedMemory {
 public:
  // The start of a file that has room for many more of its size; see protocol::RingPlace.
  struct Series {
    const SharedMemory* last = nullptr;  // If set, the next part of its file instead.
  };

  // These throw Error.
  explicit SharedMemory(std::size_t size);
  SharedMemory(std::size_t size, Series series);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  template <typename T>
  T* at(std::size_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }
  // Gives the whole pages between two offsets back to the system, for all processes. They then read
  // as zeros. Returns where they end, or `begin` if there are none.
  std::size_t release(std::size_t begin, std::size_t end);
  bool has_room_for_next() const;
  int fd() const { return fd_.get(); }
  void close_fd() { fd_ = UniqueFd(); }

 private:
  void* map_new_file(std::size_t file_size);
  void* map_after(const SharedMemory& last);
  void adopt(void* base);

  UniqueFd fd_;
  std::size_t size_;
  std::size_t rest_of_file_ = 0;  // From our start on.
  char* base_ = nullptr;
};

// The page that all traced processes see. They take the recorder for alive while the thread that
// made this object lives.
class Control {
 public:
  explicit Control(bool with_function_table);
  ~Control();

  protocol::ControlPage& page() const { return *memory_.at<protocol::ControlPage>(0); }
  int fd() const { return memory_.fd(); }
  Mailroom& mailroom() const { return mailroom_; }

  // Returns at once if the doorbell no longer shows `seen`.
  void wait_for_doorbell(std::uint32_t seen, std::chrono::nanoseconds timeout) const;
  void ring_doorbell() const;

  bool has_function_table() const { return has_function_table_; }
  // Empty bytes remove the property. Equal items are stored once. Thread-safe. Throws Error if the
  // table is full.
  void set_property(std::uint32_t function, protocol::FunctionProperty property,
                    std::string_view bytes) const;
  void set_rule(std::uint32_t function, const protocol::FunctionRule& rule) const;

 private:
  pthread_mutex_t* life() const {
    return memory_.at<pthread_mutex_t>(offsetof(protocol::ControlPage, life));
  }

  const bool has_function_table_;
  SharedMemory memory_;
  mutable Mailroom mailroom_;
  mutable std::mutex table_mutex_;
  mutable std::unordered_map<std::string, std::uint32_t> stored_items_;
  mutable std::uint32_t heap_used_ = protocol::FunctionTable::kAlignment;  // Offset 0 means none.
};

void wake_sleepers(std::atomic<std::uint32_t>& futex);

}  // namespace mixtrace::recorder
