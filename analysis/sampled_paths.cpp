#include "analysis/sampled_paths.h"

#include <algorithm>

#include "analysis/path_collector.h"
#include "analysis/sample_accounts.h"

namespace mixtrace::analysis {
namespace {

class SampledPathCollector : public PathCollector {
 public:
  using PathCollector::PathCollector;

  bool needs_samples() const { return true; }

  std::uint32_t enter_sampled_callers(const Call& caller, std::span<const Call> callers) {
    std::uint32_t path = caller.tag;
    for (const Call& frame : callers) {
      if (has_own_path(frame.shown, path)) path = add_callee(path, frame.function, frame.shown);
      if (frame.shown) sampled_callers_.push_back({open_, path});
    }
    keep(path);
    return path;
  }

  void enter(Call& call, const Call& caller) {
    PathCollector::enter(call, caller);
    open_++;
  }

  void finish(const Call& call, const Outcome& outcome) {
    PathCollector::finish(call, outcome);
    finish_hidden(call, outcome);
  }

  void finish_hidden(const Call& call, const Outcome& outcome) {
    keep(call.tag);
    // Without self time in the accounts, the samples in folded calls move nothing.
    if (paths_[call.tag].function != kFolded) accounts_.add_call(session(), call, outcome.self);
    for (auto frame = sampled_callers_.rbegin();
         frame != sampled_callers_.rend() && frame->level + 1 == open_; ++frame) {
      CallPath& path = paths_[frame->path];
      path.statistics.add({.total = outcome.duration});
      if (needs_cpu_time()) path.statistics.off_cpu += outcome.off_cpu;
      path.first = std::min(path.first, Moment{call.entered, stream_, call.position});
    }
  }

  void leave(const Call& call) {
    PathCollector::leave(call);
    open_--;
    while (!sampled_callers_.empty() && sampled_callers_.back().level == open_)
      sampled_callers_.pop_back();
  }

  // Under drops_calls(), its caller may yet be dropped, and would then be missing from its path.
  void finish_short_sleep(const Call& call, const Outcome& outcome) {
    if (!call.shown || scope_.drops_calls() || !scope_.is_tracing_before(outcome.time)) return;
    CallPath& path = paths_[call.tag];
    path.statistics.add({.total = outcome.duration, .self = outcome.duration});
    if (needs_cpu_time()) path.statistics.off_cpu += outcome.duration;
    path.first = std::min(path.first, Moment{call.entered, stream_, call.position});
  }

  void sample(const SampledStack& stack) {
    keep(stack.host.tag);
    accounts_.add_sample(session(), stream_, stack);
  }
  void sampled_time_off_cpu(const SampledStack& stack) { sample(stack); }

  void absorb(SampledPathCollector& other) {
    accounts_.merge(other.accounts_, merge(other.take_paths()));
  }

  // Once it has absorbed all other collectors of this process.
  void settle(FunctionNames& names, const Team& team) {
    accounts_.settle(scope_, names, team, [&](const auto& transfer) { apply(transfer); });
    for (auto path = paths_.rbegin(); path != paths_.rend(); ++path) {
      if (path->parent == kNone) continue;
      paths_[path->parent].statistics.sampled.system += path->statistics.sampled.system;
    }
  }

 private:
  trace::SessionId session() const { return scope_.stream(stream_).session; }

  void apply(const SampleAccounts::Transfer& transfer) {
    const bool moves = !transfer.frames.empty();
    std::uint32_t path = transfer.path;
    if (moves && transfer.is_host_shown) paths_[path].statistics.add({.moved = transfer.time});
    for (const SampleAccounts::Frame& frame : transfer.frames) {
      if (has_own_path(frame.shown, path)) path = add_callee(path, frame.function, frame.shown);
      if (!frame.shown) continue;
      const bool is_last = &frame == &transfer.frames.back();
      paths_[path].statistics.add({.total = transfer.time, .self = is_last ? transfer.time : 0});
      paths_[path].first = std::min(paths_[path].first, transfer.first);
    }
    paths_[path].statistics.add(
        {.system = transfer.system, .samples = moves ? transfer.samples : 0});
  }

  // A shown frame around the call that has `level` others around it.
  struct SampledCaller {
    std::uint32_t level, path;
  };

  SampleAccounts accounts_;
  std::uint32_t open_ = 0;
  std::vector<SampledCaller> sampled_callers_;
};

}  // namespace

std::vector<CallPath> collect_sampled_paths(const Scope& scope, FunctionNames& names,
                                            const PathOptions& options, unsigned workers,
                                            const Team& team) {
  SharedNames shared_names(names);
  auto collector =
      run_collectors<SampledPathCollector>(scope, shared_names, options, workers, team);
  collector.settle(names, team);
  return collector.take_paths();
}

}  // namespace mixtrace::analysis
