// The live heap over time, in few records.
//
// A change counts once it is large enough to see. Of those that come soon after a record only the
// highest and the latest are kept, and "soon" grows with the age of the process. They wait in the
// ledger, so that a process that is killed loses none.
#pragma once

#include <atomic>
#include <cstdint>

#include "libmcount/probe_kit/tracker.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::memory {

// All zeros, and then start().
class HeapSamples {
 public:
  void start(Tally& account) { account_ = &account; }
  Tally& account() const { return *account_; }

  bool is_news(std::uint64_t live) const {
    const std::uint64_t known = known_.load(std::memory_order_relaxed);
    const std::uint64_t change = live > known ? live - known : known - live;
    return known == 0 || (change >= kLeastChange && change >= known / kSteps);
  }
  void take(const Tracker& tracker);

 private:
  static constexpr std::uint64_t kLeastChange = 4096, kSteps = 128;

  void wait(Ticks since_record, std::uint64_t live);
  void log_waiting(const Tracker& tracker);

  Tally* account_;
  std::atomic<std::uint64_t> known_;
  alignas(64) std::atomic<std::uint32_t> requests_;  // The thread that raises it from 0 serves all.
  Ticks first_record_, last_record_;
};

}  // namespace mixtrace::runtime::memory
#pragma GCC visibility pop
