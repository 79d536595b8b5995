// The kernel's events of one thread that wait for their place among the thread's own.
//
// While -t or -C holds back a call's entry, nothing inside that call can be written, and it may
// last as long as the program. So only both ends of the queue stay in memory:
//
//   oldest_ <-- blocks in a nameless file <-- newest_
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include "recorder/kernel/kernel_watch.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

class Backlog {
 public:
  static constexpr std::size_t kBlockEvents = 4096;

  // Where events are added, in time order.
  std::deque<PendingEvent>& newest() { return newest_; }

  bool empty() const { return oldest_.empty() && newest_.empty(); }
  PendingEvent& front() { return (oldest_.empty() ? newest_ : oldest_).front(); }
  const PendingEvent& front() const { return (oldest_.empty() ? newest_ : oldest_).front(); }
  void pop_front();

  // These look at no less than a block's worth of events. Null if they find none.
  const PendingEvent* switch_after_front() const;
  const PendingEvent* last_switch() const;

  // Moves the middle of a long queue to the file. If that would pass `most_bytes`, or its disk is
  // full, the events in it are lost.
  void spill(std::uint64_t most_bytes);
  std::uint64_t lost() const { return lost_; }

 private:
  bool write_block(std::string_view bytes, std::uint64_t most_bytes);
  void read_block();
  void close_file();

  // While the file holds any events, each has at least a block's worth.
  std::deque<PendingEvent> oldest_, newest_;
  UniqueFd file_;
  std::deque<std::uint32_t> block_sizes_;  // Of those not yet read.
  std::uint64_t read_ = 0, written_ = 0;   // Offsets in the file.
  std::uint64_t lost_ = 0;
};

}  // namespace mixtrace::recorder
