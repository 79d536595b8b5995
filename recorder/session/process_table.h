// The traced processes: it answers their requests, and closes their streams when they end.
// Thread-safe.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "protocol/messages.h"
#include "recorder/rings/ring_reader.h"
#include "recorder/rings/writer_pool.h"
#include "recorder/sampling/timers.h"
#include "recorder/services/services.h"
#include "recorder/system/clock.h"
#include "recorder/system/connection.h"

namespace mixtrace::recorder {

class ProcessTable {
 public:
  ProcessTable(const Config& config, int program_pid, Clock& clock, const Control& control,
               trace::Writer& writer, Services& services, KernelWatch& kernel);

  void serve(const Connection& connection);

  // Becomes readable when a process ends. Kernels before 5.3 do not tell, so also poll.
  int end_notice_fd() const { return notices_.get(); }
  void close_ended(bool poll_all);
  void close(int pid);
  void close_all();
  void checkpoint_now() { pool_.checkpoint_now(); }

  std::vector<int> live_pids();
  // Of one process, or with 0 of all.
  std::vector<ThreadStack> stacks(int pid);
  bool has_reported_crash(int pid);
  std::size_t count();
  // Of those that are closed.
  RingTotals totals();

 private:
  struct Process {
    int pid = 0;  // As we see it.
    RingReader::Owner owner;
    Image image;
    std::uint32_t number = 0;  // As in its requests.
    UniqueFd pidfd;
    std::vector<std::shared_ptr<RingReader>> rings;
    std::mutex crash_mutex;
    bool closed = false;
    trace::Nanos closed_at = 0;
  };
  using ProcessPtr = std::shared_ptr<Process>;

  void serve_hello(const Connection& connection, const ProcessPtr& parent);
  void serve_ring(const Connection& connection, Process& process);
  void serve_timer(const Connection& connection, const Process& process);
  void serve_crash(const Connection& connection, Process& process);
  void close(const ProcessPtr& process);
  void forget_old_modules(trace::Nanos now);
  protocol::Settings make_settings() const;

  const Config& config_;
  const int program_pid_;
  Clock& clock_;
  const Control& control_;
  trace::Writer& writer_;
  Services& services_;
  KernelWatch& kernel_;
  const protocol::Settings settings_;
  UniqueFd notices_;

  std::mutex mutex_;                   // Never take the Registry's lock under it.
  std::vector<ProcessPtr> processes_;  // By their number, less one.
  std::map<int, ProcessPtr> live_;
  std::set<int> known_pids_, crashed_pids_;
  std::deque<ProcessPtr> recently_closed_;
  RingTotals totals_;
  SampleService samples_{config_, services_, writer_};
  Timers timers_;
  WriterPool pool_;
};

}  // namespace mixtrace::recorder
