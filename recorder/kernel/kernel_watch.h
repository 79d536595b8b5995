// Gathers what perf and tracefs tell of the traced program, and keeps it for each thread until that
// thread's Weaver asks. Thread-safe.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "recorder/setup/config.h"
#include "recorder/system/clock.h"
#include "trace/kernel_events.h"

namespace mixtrace::recorder {

struct PendingEvent : trace::KernelEvent {
  std::unique_ptr<std::string> text;  // A task's name, or a tracepoint's fields.
};

class KernelWatch {
 public:
  // Adds a function of a pseudo-module to the trace.
  using Namer = std::function<trace::FunctionId(const char* module, trace::Function)>;

  // The program waits for our first answer, so it has done nothing yet. What cannot be had gives a
  // warning if it was asked for, and the rest goes on. With a `pid` of 0 nothing is watched.
  KernelWatch(const Config& config, int pid, const Clock& clock, Namer namer);
  ~KernelWatch();

  // Null if there will be no events for a process. perf and tracefs know threads by our ids.
  KernelWatch* for_process(bool shares_thread_ids);

  // Makes sure of all events up to `age` ago, and returns the time up to which it is sure.
  trace::Nanos collect(trace::Nanos age);

  // The events of a thread that nobody has claimed are dropped after some seconds.
  void claim(std::int32_t tid);
  // `lost` counts the events that the claimant had no room for.
  void release(std::int32_t tid, std::uint64_t lost);
  // Keeps `events` in time order.
  void take(std::int32_t tid, std::deque<PendingEvent>& events);

  const protocol::FilterSettings& limits() const;
  // Of one thread's Backlog.
  std::uint64_t most_spilled_bytes() const;
  bool traces_kernel() const;
  // The time filter; 0 where the user has asked for the kernel's events, and so gets exact times.
  trace::Nanos evens_out_below() const;
  trace::FunctionId function_for(trace::KernelEvent::Kind kind) const;

  // Once every Weaver has ended. Notes what is missing.
  void finish(trace::Writer& writer, trace::RecordingEnd& end, std::vector<std::string>& warnings);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mixtrace::recorder
