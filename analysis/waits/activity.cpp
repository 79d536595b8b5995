#include "analysis/waits/activity.h"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "analysis/call_walker.h"
#include "analysis/waits/sample_mixes.h"
#include "trace/kernel_events.h"
#include "trace/mpi/function_names.h"

namespace mixtrace::analysis {
namespace {

// With -P on Open MPI itself, the trace has its inner functions too.
bool is_inside_mpi(std::string_view symbol) {
  return trace::mpi::is_mpi_function(symbol) || symbol.starts_with("ompi_");
}

// By its mangled name. "std::for_each" would tell nobody where the time went.
bool is_standard_library(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return false;
  symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKRO"), symbol.size()));
  return symbol.starts_with('S') || symbol.starts_with("9__gnu_cxx");
}

// Whether a call counts is known only when it ends. So time waits on a stack, and a call that
// finishes claims all that has come since its entry.
class Meter : public CallVisitor {
 public:
  Meter(const Scope& scope, StreamId stream, std::span<const trace::mpi::Call* const> calls,
        Unselected unselected)
      : scope_(scope),
        calls_(calls),
        leaves_out_(unselected == Unselected::kLeftOut && scope.selects_by_callers()),
        now_(scope.clip(scope.stream(stream).start)) {
    activity_.callers.resize(calls.size());
  }

  bool needs_samples() const { return true; }

  void enter(Call& call, const Call& caller) {
    pass_time(call.entered, caller.tag);
    call.tag = unclaimed_.size();
  }

  void finish(const Call& call, const Outcome& outcome) {
    const trace::Function& function = scope_.function(call.function);
    if (is_kernels(function)) return note_sleep(call, outcome);
    // One that -F has named has no caller to take its time.
    if (is_standard_library(function.symbol) && !(leaves_out_ && call.depth() == 0)) return;
    pass_time(outcome.time, call.tag);
    claim(call.function, call.tag);
    claim_observations(call.function, call.entered);
    if (!without_caller_.empty()) claim_mpi_calls(call, outcome.time);
  }

  void finish_hidden(const Call& call, const Outcome& outcome) {
    note_sleep(call, outcome);
    if (!leaves_out_ || !call.callee_state.excluded) return;
    pass_time(outcome.time, call.tag);
    unclaimed_.resize(std::min<std::size_t>(unclaimed_.size(), call.tag));
    claim_observations(kLeftOutFunction, call.entered);
  }
  void finish_short_sleep(const Call& call, const Outcome& outcome) { note_sleep(call, outcome); }

  void sample(const SampledStack& stack) {
    const auto frame = std::find_if(stack.frames.rbegin(), stack.frames.rend(), [&](auto& each) {
      return each.shown && !is_standard_library(scope_.function(each.function).symbol);
    });
    FunctionId function = frame != stack.frames.rend() ? frame->function : FunctionId{};
    if (leaves_out_ && !stack.frames.empty() && stack.frames.back().callee_state.excluded) {
      function = kLeftOutFunction;
    }
    without_host_.push_back({stack.sample.time, stack.sample.cpu, function});
  }

  Activity result(Nanos end) {
    pass_time(end, 0);
    claim(FunctionId{}, 0);
    std::sort(activity_.shares.begin(), activity_.shares.end(), [](const auto& a, const auto& b) {
      return std::tie(a.stretch, a.function) < std::tie(b.stretch, b.function);
    });
    join_equal_shares();
    claim_observations(FunctionId{}, 0);
    if (!observations_.empty()) mix_samples(scope_, observations_, calls_, activity_);
    return std::move(activity_);
  }

 private:
  struct Unclaimed {
    std::uint32_t stretch;
    Nanos time;
  };

  // Like the standard library's, its time tells more as that of its caller.
  bool is_kernels(const trace::Function& function) const {
    return function.kind == trace::FunctionKind::kOffCpu ||
           scope_.metadata().modules[index_of(function.module)].path == trace::kKernelModule;
  }

  // No sampled function is to blame for it.
  void note_sleep(const Call& call, const Outcome& outcome) {
    const FunctionFilter& filter = scope_.filters()[index_of(call.function)];
    if (!scope_.has_samples() || !filter.is_off_cpu || filter.is_preemption) return;
    without_host_.push_back({.time = call.entered, .weight = outcome.duration, .is_sample = false});
  }

  void claim_observations(FunctionId host, Nanos since) {
    for (; !without_host_.empty() && without_host_.back().time >= since; without_host_.pop_back()) {
      observations_.emplace_back(without_host_.back()).host = host;
    }
  }

  // A recursion leaves several.
  void join_equal_shares() {
    std::vector<Activity::Share>& shares = activity_.shares;
    std::size_t kept = 0;
    for (const Activity::Share& share : shares) {
      if (kept > 0 && shares[kept - 1].stretch == share.stretch &&
          shares[kept - 1].function == share.function) {
        shares[kept - 1].time += share.time;
      } else {
        shares[kept++] = share;
      }
    }
    shares.resize(kept);
  }

  // `floor` is where the innermost open call's part of the stack begins.
  void pass_time(Nanos until, std::size_t floor) {
    // Short calls have left theirs, which must not pile up.
    while (unclaimed_.size() > floor + 1 &&
           unclaimed_.back().stretch == unclaimed_[unclaimed_.size() - 2].stretch) {
      unclaimed_[unclaimed_.size() - 2].time += unclaimed_.back().time;
      unclaimed_.pop_back();
    }
    for (; stretch_ < calls_.size() && calls_[stretch_]->begin < until; stretch_++) {
      add_time(calls_[stretch_]->begin, floor);
      now_ = std::max(now_, calls_[stretch_]->end);
      without_caller_.push_back(stretch_);
    }
    add_time(until, floor);
  }

  void add_time(Nanos until, std::size_t floor) {
    if (until <= now_) return;
    if (unclaimed_.size() <= floor || unclaimed_.back().stretch != stretch_) {
      unclaimed_.push_back({stretch_, 0});
    }
    unclaimed_.back().time += until - std::exchange(now_, until);
  }

  void claim(FunctionId function, std::size_t floor) {
    if (unclaimed_.size() <= floor) return;
    std::vector<Activity::Share>& shares = activity_.shares;
    std::size_t& latest = latest_share_[function];
    for (std::size_t index = floor; index < unclaimed_.size(); index++) {
      const auto [stretch, time] = unclaimed_[index];
      if (latest == 0 || shares[latest - 1].stretch != stretch) {
        shares.push_back({stretch, function, 0});
        latest = shares.size();
      }
      shares[latest - 1].time += time;
    }
    unclaimed_.resize(floor);
  }

  // Hooks and stand-ins read the clock apart, so a caller need only cover the first half of a call.
  void claim_mpi_calls(const Call& call, Nanos end) {
    if (calls_[without_caller_.back()]->begin < call.entered ||
        is_inside_mpi(scope_.function(call.function).symbol)) {
      return;
    }
    const trace::mpi::Call& last = *calls_[without_caller_.back()];
    const bool covers_last = last.begin + (last.end - last.begin) / 2 <= end;
    const auto stop = without_caller_.end() - (covers_last ? 0 : 1);
    auto first = stop;
    while (first != without_caller_.begin() && calls_[first[-1]]->begin >= call.entered) {
      activity_.callers[*--first] = call.function;
    }
    without_caller_.erase(first, stop);
  }

  const Scope& scope_;
  const std::span<const trace::mpi::Call* const> calls_;
  const bool leaves_out_;
  Nanos now_;
  std::uint32_t stretch_ = 0;
  std::vector<Unclaimed> unclaimed_;
  std::vector<std::uint32_t> without_caller_;
  std::unordered_map<FunctionId, std::size_t> latest_share_;  // Its place, from 1.
  std::vector<Observation> without_host_, observations_;
  Activity activity_;
};

}  // namespace

std::span<const Activity::Part> Activity::parts_of(const Share& share) const {
  return {std::ranges::lower_bound(parts, share.mix, {}, &Part::mix),
          std::ranges::upper_bound(parts, share.mix, {}, &Part::mix)};
}

SampleSummary Activity::sampling() const {
  SampleSummary summary;
  for (const Part& part : parts) summary.samples += part.samples;
  for (const Share& share : shares) {
    double fraction = 0;
    for (const Part& part : parts_of(share)) fraction += part.fraction;
    const auto moved =
        static_cast<Nanos>(std::min(fraction, 1.0) * static_cast<double>(share.time));
    summary.merge({.exact = share.time - moved, .moved = moved});
  }
  return summary;
}

Activity measure_activity(const Scope& scope, StreamId stream,
                          std::span<const trace::mpi::Call* const> calls, Unselected unselected) {
  Meter meter(scope, stream, calls, unselected);
  CallWalker walker(scope, stream, meter);
  trace::Chunk chunk;
  for (std::size_t index = 0; index < scope.reader().chunks(stream).size(); index++) {
    if (walker.open_chunk(index, chunk)) walker.walk(chunk.events);
  }
  walker.end_stream();
  return meter.result(scope.clip(scope.stream(stream).end));
}

}  // namespace mixtrace::analysis
