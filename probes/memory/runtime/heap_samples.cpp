#include "probes/memory/runtime/heap_samples.h"

#include "libmcount/process.h"
#include "probes/memory/wire.h"

namespace mixtrace::runtime::memory {
namespace {

using namespace protocol::memory;

constexpr Ticks kAgePerPause = 1024;

void log_sample(const Tracker& tracker, Ticks time, std::uint64_t live) {
  tracker.log(kHeapSample, time, {}, &live, sizeof live);
}

}  // namespace

void HeapSamples::wait(Ticks since_record, std::uint64_t live) {
  const auto set = [&](AccountCounter counter, std::uint64_t value) {
    account_->counters[counter].store(value, std::memory_order_relaxed);
  };
  if (live > account_->get(kWaitingHigh) || since_record == 0) {
    set(kWaitingHigh, live);
    set(kWaitingHighTicks, since_record);
  }
  set(kWaitingLast, live);
  set(kWaitingLastTicks, since_record);
}

void HeapSamples::log_waiting(const Tracker& tracker) {
  const Ticks high = account_->get(kWaitingHighTicks), last = account_->get(kWaitingLastTicks);
  if (high != 0 && high != last)
    log_sample(tracker, last_record_ + high, account_->get(kWaitingHigh));
  if (last != 0) log_sample(tracker, last_record_ + last, account_->get(kWaitingLast));
  wait(0, 0);
}

void HeapSamples::take(const Tracker& tracker) {
  if (requests_++ != 0) return;
  for (std::uint32_t served = 1; served != 0; served = requests_ -= served) {
    const std::uint64_t live = account_->get(kLive);
    const Ticks reading = read_clock();
    const Ticks now = reading > last_record_ ? reading : last_record_ + 1;
    known_.store(live != 0 ? live : 1, std::memory_order_relaxed);
    if (first_record_ == 0) first_record_ = now;
    const Ticks pause = now - last_record_;
    if (last_record_ != 0 && (pause < ledger::shape().ticks_per_millisecond ||
                              pause < (now - first_record_) / kAgePerPause)) {
      wait(pause, live);
      continue;
    }
    log_waiting(tracker);
    log_sample(tracker, now, live);
    last_record_ = now;
  }
}

}  // namespace mixtrace::runtime::memory
