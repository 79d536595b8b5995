// The perf events that send ticks to the traced threads. The recorder holds their descriptors, so
// the program has none to close, and ticks end when the recorder does. Thread-safe.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "planner/tick_choice.h"
#include "recorder/system/shared_memory.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {

// Throws Error, with the remedy, if perf gives us no timer.
void check_perf_timer();

class Timers {
 public:
  Timers(const planner::TickChoice& choice, const Control& control);
  ~Timers();

  // `pid` is the process as we see it, whose thread ids must be ours too.
  protocol::TimerReply serve(int pid, const protocol::TimerRequest& request);
  void stop_process(int pid);

  // From now on no period is longer than resting hooks allow.
  void hurry();

 private:
  struct Timer {
    void renew_allowance();

    UniqueFd clock, minor_faults, major_faults, rare_faults;
    std::uint64_t faults = 0;         // Minor ones, when they were last read.
    std::uint64_t allowed_ticks = 0;  // Of `rare_faults`, since it was opened.
    trace::Nanos cpu_time = 0;        // When it was last read.
    trace::Nanos period = 0, cpu_time_at_change = 0;
  };

  void run();
  void follow_threads();
  void choose_period();

  const planner::TickChoice& choice_;
  const Control& control_;

  std::mutex mutex_;
  std::map<std::pair<int, int>, Timer> timers_;  // By process and thread.
  trace::Nanos busy_time_ = 0;                   // Roughly, in which any thread has run.
  bool is_hurried_ = false;
  bool is_stopping_ = false;
  std::minstd_rand random_;
  std::condition_variable stop_;
  std::thread thread_;
};

}  // namespace mixtrace::recorder
