#include "analysis/task_report.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

constexpr Nanos kNever = UINT64_MAX;

struct StreamCounts {
  std::uint64_t calls = 0;
  Estimates estimated;
  Nanos in_calls = 0;
  Nanos off_cpu = 0;
  Nanos sampled = 0;
  std::uint64_t samples = 0;
  Nanos open_until = 0;      // The end of the calls that never returned.
  Nanos exec_time = kNever;  // When a shown call of exec succeeded.

  void merge(const StreamCounts& other) {
    calls += other.calls;
    estimated += other.estimated;
    in_calls += other.in_calls;
    off_cpu += other.off_cpu;
    sampled += other.sampled;
    samples += other.samples;
    open_until = std::max(open_until, other.open_until);
    exec_time = std::min(exec_time, other.exec_time);
  }
};

class StreamCounter : public CallVisitor {
 public:
  explicit StreamCounter(const Scope& scope) : scope_(scope) {}

  bool needs_samples() const { return true; }

  void begin(StreamId stream, Call& /*root*/) {
    current_ = &counts_[stream];
    stream_ = &scope_.stream(stream);
    has_late_open_calls_ = scope_.metadata().oddities.end_of_open_calls(stream) != 0;
  }

  [[gnu::always_inline]] void finish(const Call& call, const Outcome& outcome) {
    const trace::Function& function = scope_.function(call.function);
    if (counts_in_report(call, outcome)) current_->calls++;
    if (call.depth() == 0) current_->in_calls += outcome.duration;
    if (function.kind == trace::FunctionKind::kOffCpu) current_->off_cpu += outcome.duration;
    current_->estimated.add(call.is_start_estimated, outcome.ending);
    if (is_left_open(outcome.ending)) {
      const Nanos end = has_late_open_calls_ ? stream_->end : outcome.time;
      current_->open_until = std::min(std::max(end, call.entered), outcome.time);
      if (call.depth() == 0) current_->in_calls -= outcome.time - current_->open_until;
    }
    if (outcome.ending == Ending::kReplaced && is_exec(function)) {
      current_->exec_time = outcome.time;
    }
  }

  // A task sleeps inside a shown call whether or not the filters show the sleep.
  void finish_hidden(const Call& call, const Outcome& outcome) {
    if (call.callee_depth > 0 &&
        scope_.function(call.function).kind == trace::FunctionKind::kOffCpu) {
      current_->off_cpu += outcome.duration;
    }
  }

  void finish_short_sleep(const Call& call, const Outcome& outcome) {
    if (call.callee_depth > (call.shown ? 1 : 0)) current_->off_cpu += outcome.duration;
  }

  // Inside a shown call, its time is counted already.
  void sample(const SampledStack& stack) {
    if (stack.host.callee_depth > 0 || std::ranges::none_of(stack.frames, &Call::shown)) return;
    current_->in_calls += stack.sample.cpu;
    current_->sampled += stack.sample.cpu;
    current_->samples++;
  }

  void sampled_time_off_cpu(const SampledStack& stack) {
    if (stack.host.callee_depth > 0) current_->off_cpu += stack.sample.cpu;
  }

  const std::unordered_map<StreamId, StreamCounts>& counts() const { return counts_; }

 private:
  const Scope& scope_;
  std::unordered_map<StreamId, StreamCounts> counts_;
  StreamCounts* current_ = nullptr;
  const trace::Stream* stream_ = nullptr;
  bool has_late_open_calls_ = false;
};

TaskRow sum_streams(const Scope& scope, const Task& task, const std::vector<StreamCounts>& counts) {
  TaskRow row{.task = &task};
  Nanos first = kNever;
  Nanos last = 0;
  Nanos exec_time = kNever;
  for (const StreamId stream : task.streams) {
    const StreamCounts& part = counts[index_of(stream)];
    const auto cover = [&](std::span<const trace::ChunkInfo> chunks) {
      if (chunks.empty()) return;
      first = std::min(first, chunks.front().first);
      last = std::max({last, chunks.back().last, part.open_until});
    };
    cover(scope.reader().chunks(stream));
    if (scope.has_samples()) cover(scope.reader().sample_chunks(stream));
    row.sampled += part.sampled;
    row.samples += part.samples;
    row.calls += part.calls;
    row.estimated += part.estimated;
    row.off_cpu += part.off_cpu;
    if (exec_time == kNever) row.in_calls += part.in_calls;
    exec_time = std::min(exec_time, part.exec_time);
  }
  first = std::max(first, scope.range_begin());
  last = std::min(last, scope.range_end());
  // The rest of a task's life is inside its call of exec.
  if (exec_time < last) row.in_calls += last - exec_time;
  if (first < last) row.lifetime = last - first;
  return row;
}

}  // namespace

std::vector<TaskRow> report_tasks(const Scope& scope, unsigned workers) {
  struct Part {
    StreamId stream{};
    StreamCounts counts;
  };
  const Team& team = scope.team();
  std::vector<Part> parts;
  for (const StreamCounter& counter : walk_in_parallel(
           scope, workers, [&] { return StreamCounter(scope); }, team)) {
    for (const auto& [stream, part] : counter.counts()) parts.push_back({stream, part});
  }
  std::vector<StreamCounts> counts(scope.metadata().streams.size());
  for (const Part& part : team.concatenate(parts)) counts[index_of(part.stream)].merge(part.counts);
  std::vector<TaskRow> rows;
  rows.reserve(scope.tasks().size());
  for (const Task& task : scope.tasks()) rows.push_back(sum_streams(scope, task, counts));
  return rows;
}

}  // namespace mixtrace::analysis
