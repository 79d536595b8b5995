#include "recorder/rings/writer_pool.h"

#include <algorithm>
#include <system_error>

#include "utils/error.h"
#include "utils/log.h"
#include "utils/parallel.h"

namespace mixtrace::recorder {

using std::chrono::steady_clock;

WriterPool::WriterPool(const Control& control, unsigned count, int priority)
    : control_(control),
      most_threads_(count != 0 ? std::min(count, usable_cpus()) : (usable_cpus() + 3) / 4),
      priority_(priority),
      next_checkpoint_(steady_clock::now() + kCheckpointPeriod) {}

WriterPool::~WriterPool() {
  stopping_ = true;
  control_.ring_doorbell();
  for (std::thread& thread : threads_) thread.join();
}

void WriterPool::start_thread() {
  std::thread& thread = threads_.emplace_back([this] { run(); });
  if (priority_ == 0) return;
  const sched_param parameter{.sched_priority = priority_};
  const int error = ::pthread_setschedparam(thread.native_handle(), SCHED_FIFO, &parameter);
  if (error != 0 && threads_.size() == 1) {
    log::warn("--rt-prio has no effect: " + errno_text(error) +
              "; raise `ulimit -r`, or run as root");
  }
}

void WriterPool::add(std::shared_ptr<RingReader> ring) {
  const std::lock_guard lock(mutex_);
  if (threads_.size() <= rings_.size() && threads_.size() < most_threads_) {
    try {
      start_thread();
    } catch (const std::system_error&) {
      if (threads_.empty()) throw;
    }
  }
  rings_.push_back(std::move(ring));
  rings_version_++;
}

void WriterPool::remove(const Rings& rings) {
  Rings sorted = rings;
  std::sort(sorted.begin(), sorted.end());
  const std::lock_guard lock(mutex_);
  std::erase_if(rings_, [&](const auto& ring) {
    return std::binary_search(sorted.begin(), sorted.end(), ring);
  });
  rings_version_++;
}

void WriterPool::add(std::shared_ptr<LedgerReader> ledger) {
  const std::lock_guard lock(mutex_);
  ledgers_.push_back(std::move(ledger));
}

void WriterPool::remove(const std::shared_ptr<LedgerReader>& ledger) {
  const std::lock_guard lock(mutex_);
  std::erase(ledgers_, ledger);
}

void WriterPool::checkpoint_ledgers() {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<LedgerReader>> ledgers = ledgers_;
  lock.unlock();
  const bool urgent = is_urgent_.exchange(false);
  for (const std::shared_ptr<LedgerReader>& ledger : ledgers) ledger->checkpoint(urgent);
}

void WriterPool::checkpoint_now() {
  is_urgent_ = true;
  next_checkpoint_ = steady_clock::now();
  control_.ring_doorbell();
}

void WriterPool::run() {
  Rings rings;
  std::uint64_t version = 0;
  for (;;) {
    const std::uint32_t doorbell = control_.page().doorbell;
    if (stopping_) return;
    if (const std::lock_guard lock(mutex_); version != rings_version_) {
      rings = rings_;
      version = rings_version_;
    }
    bool worked = false;
    for (const std::shared_ptr<RingReader>& ring : rings) worked |= ring->drain_if_due();

    const TimePoint now = steady_clock::now();
    TimePoint due = next_checkpoint_;
    if (now < due) {
      if (!worked) control_.wait_for_doorbell(doorbell, due - now);
    } else if (next_checkpoint_.compare_exchange_strong(due, now + kCheckpointPeriod)) {
      for (const std::shared_ptr<RingReader>& ring : rings) ring->checkpoint();
      checkpoint_ledgers();
    }
  }
}

}  // namespace mixtrace::recorder
