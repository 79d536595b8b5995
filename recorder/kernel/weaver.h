// A thread's own events come through its ring, and the kernel's events about it through per-CPU
// buffers. The Weaver merges the two as they go to the trace, so that readers have nothing to merge
// and each chunk still stands alone.
//
// A thread's own event comes from user code, where no kernel function is open and the thread is on
// a CPU. So the kernel's events form *episodes* that lie between two of the thread's, and each
// episode is written whole:
//
//   the thread   enter read                                              exit read
//   the kernel              enter sys_read, switch out, switch in, exit
//                           '-------------- one episode --------------'
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "recorder/kernel/backlog.h"
#include "recorder/kernel/kernel_watch.h"
#include "recorder/kernel/polling.h"
#include "trace/payloads.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

// Knows nothing of where events come from.
class Weaver {
 public:
  struct Settings {
    protocol::FilterSettings limits;
    trace::FunctionId sleep{}, preemption{}, switch_in{};
    // Before the thread's first event, what is earlier than this is dropped, but for its birth.
    trace::Nanos start = UINT64_MAX;
    trace::Nanos evens_out_below = 0;  // See polling.h.
  };
  explicit Weaver(const Settings& settings)
      : settings_(settings), nesting_(settings.limits), polling_(settings.evens_out_below) {}

  // In time order. Must hold all that precede the events given below.
  Backlog& pending() { return pending_; }

  // Writes what precedes the first of `events`. Returns how many of those may follow, at least 1.
  std::size_t write_before(std::span<const trace::Event> events, trace::StreamWriter& writer);
  // Until pending() grows, write_before() does nothing for events that are earlier than this.
  trace::Nanos quiet_until() const {
    const bool is_idle =
        has_own_events_ && is_cpu_written_ && !birth_ && episode_.empty() && nesting_.is_empty();
    return !is_idle ? 0 : pending_.empty() ? UINT64_MAX : pending_.front().time;
  }
  // No event of the thread's own will be earlier than `time`. `writer` is null if it has none yet.
  void write_until(trace::Nanos time, trace::StreamWriter* writer);
  // Writes the rest. Returns when the thread ended, which may be before `end`.
  trace::Nanos finish(trace::Nanos end, trace::StreamWriter& writer);

  // The stretch off the CPU that the thread is in, as far as is known.
  std::optional<trace::OpenCall> off_cpu() const;
  // The names that the thread has got since this was last asked, with their times.
  using Names = std::vector<std::pair<trace::Nanos, std::string>>;
  Names take_names() { return std::exchange(names_, {}); }
  // For how long the thread has been pre-empted since this was last asked.
  trace::Nanos take_preempted_time() { return std::exchange(preempted_, 0); }
  // Those written as kEntry, which are no calls of the program's.
  std::uint64_t entry_count() const { return entry_count_; }

 private:
  enum class Verdict { kTake, kPostpone, kDrop };

  Verdict judge_switch_out(trace::Nanos own_event) const;
  void take_next(trace::StreamWriter* writer);
  bool is_stretch(const trace::Event& event) const;
  bool add_episode_to_polling(trace::StreamWriter& writer);
  void write_polling(trace::StreamWriter& writer);
  void write_episode(trace::StreamWriter* writer);
  void write(std::span<const trace::Event> events, trace::StreamWriter& writer);

  const Settings settings_;
  Backlog pending_;
  trace::KernelNesting nesting_;
  PollingRun polling_;  // Empty between calls of the public functions.
  std::vector<trace::Event> episode_;
  trace::Payloads payloads_;  // Of the episode.
  Names names_;
  std::optional<trace::Event> birth_;
  std::optional<trace::CpuChange> cpu_;
  std::optional<trace::Nanos> exited_;
  std::uint64_t entry_count_ = 0;
  trace::Nanos preempted_ = 0;
  bool has_own_events_ = false;
  bool is_cpu_written_ = true;
  bool is_replaced_ = false;  // By exec.
};

// A Weaver that a KernelWatch feeds.
class ThreadWeaver : public Weaver {
 public:
  ThreadWeaver(KernelWatch& watch, const trace::Stream& stream);
  ThreadWeaver(const ThreadWeaver&) = delete;
  ThreadWeaver& operator=(const ThreadWeaver&) = delete;
  ~ThreadWeaver() { watch_.release(tid_, pending().lost()); }

  // Takes what the watch has collected.
  void refill() { watch_.take(tid_, pending().newest()); }
  // For when the events that wait cannot be written yet.
  void spill() { pending().spill(watch_.most_spilled_bytes()); }

 private:
  KernelWatch& watch_;
  const std::int32_t tid_;
};

}  // namespace mixtrace::recorder
