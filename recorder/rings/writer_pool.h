// The threads that empty the rings.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "recorder/rings/ring_reader.h"
#include "recorder/system/shared_memory.h"

namespace mixtrace::recorder {

class WriterPool {
 public:
  // Bounds what a killed recorder loses.
  static constexpr std::chrono::milliseconds kCheckpointPeriod{250};

  // `count` 0 picks a number for this machine; `priority` 0 leaves scheduling alone.
  WriterPool(const Control& control, unsigned count, int priority);
  ~WriterPool();

  void add(std::shared_ptr<RingReader> ring);
  void remove(const std::vector<std::shared_ptr<RingReader>>& rings);
  void add(std::shared_ptr<LedgerReader> ledger);
  void remove(const std::shared_ptr<LedgerReader>& ledger);
  void checkpoint_now();

 private:
  using Rings = std::vector<std::shared_ptr<RingReader>>;
  using TimePoint = std::chrono::steady_clock::time_point;

  void run();
  void checkpoint_ledgers();
  void start_thread();

  const Control& control_;
  const unsigned most_threads_;
  const int priority_;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> is_urgent_{false};  // The next checkpoint may be the last.
  std::atomic<TimePoint> next_checkpoint_;
  std::mutex mutex_;
  Rings rings_;
  std::vector<std::shared_ptr<LedgerReader>> ledgers_;
  std::uint64_t rings_version_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace mixtrace::recorder
