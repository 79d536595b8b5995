// A call, as the walk over a stream hands it to an analysis.
#pragma once

#include <cstdint>
#include <span>

#include "protocol/filter_machine.h"
#include "trace/model.h"
#include "trace/samples.h"

namespace mixtrace::analysis {

using trace::FunctionId;
using trace::index_of;
using trace::Nanos;
using trace::StreamId;

enum class Origin : std::uint8_t {
  kCalled,
  kResumed,
  kForked,      // Entered by the parent process.
  kEarlier,     // Entered in a part of the trace that is missing.
  kBorrowed,    // Entered in a part that another worker has. Never finished by this one.
  kUnrecorded,  // Entered while the recording had tracing off.
  kOutOfView,   // Entered before the time range, or while this analysis has tracing off.
};

// The others add time to a call that is counted elsewhere.
constexpr bool is_new_call(Origin origin) {
  return origin == Origin::kCalled || origin >= Origin::kUnrecorded;
}

enum class Ending : std::uint8_t {
  kReturned,
  kEstimated,
  kAbandoned,   // By longjmp or a hop to another fiber.
  kUnfinished,  // Open when its stream ends.
  kPastRange,   // Open at the end of the time range, after which its stream goes on.
  kReplaced,    // Open when its thread ran exec.
  kCutOff,      // Open where a missing part of the trace begins.
  kUnrecorded,  // Returned while the recording had tracing off.
  kOutOfView,   // Returned while this analysis has tracing off. It has no duration.
};

constexpr bool is_left_open(Ending ending) {
  return ending == Ending::kUnfinished || ending == Ending::kPastRange;
}

struct Call {
  Nanos entered = 0;
  Nanos callee_time = 0;
  Nanos off_cpu = 0;           // In its callees. Only in a walk that counts CPU time.
  std::uint64_t position = 0;  // Orders the entries of a stream, also those of one instant.
  FunctionId function{};
  std::uint32_t tag = 0;           // For the visitor's own use.
  std::uint32_t callee_depth = 0;  // Shown calls from the outermost down to this one.
  protocol::FilterState callee_state;
  Origin origin = Origin::kCalled;
  bool shown = false;  // Passes the filters, but for its duration, which is not known yet.
  bool callee_kept = false;
  bool is_start_estimated = false;  // As in trace::Event.
  // These are set only if the scope hides calls.
  bool selected = false;      // Its triggers act.
  bool is_absent = false;     // As if it had not been recorded: its time is its caller's.
  bool callee_shown = false;  // In this walker's part of the stream.

  // Of a shown call, from 0.
  std::uint32_t depth() const { return callee_depth - 1; }
};

struct Outcome {
  Nanos time = 0;
  Nanos duration = 0;
  Nanos self = 0;
  Ending ending = Ending::kReturned;
  Nanos off_cpu = 0;  // A part of `duration`. Only if the visitor needs_cpu_time().
};

// How many calls have a start, or an exit, whose time was not measured.
struct Estimates {
  std::uint64_t starts = 0;
  std::uint64_t exits = 0;

  void add(bool is_start_estimated, Ending ending) {
    if (is_start_estimated) starts++;
    if (ending == Ending::kEstimated) exits++;
  }
  Estimates& operator+=(const Estimates& other) {
    starts += other.starts;
    exits += other.exits;
    return *this;
  }
  friend bool operator==(const Estimates&, const Estimates&) = default;
};

// As in uftrace, a report counts a call once more for each forked child that returns from it.
constexpr bool counts_in_report(const Call& call, const Outcome& outcome) {
  return is_new_call(call.origin) ||
         (call.origin == Origin::kForked &&
          (outcome.ending == Ending::kReturned || outcome.ending == Ending::kEstimated));
}

// A sample, placed among the kept calls and judged by the filters as they are.
struct SampledStack {
  const trace::Sample& sample;
  // The kept call whose self time it falls into, shown or not. Outside all calls, the walk's root.
  const Call& host;
  bool is_outside_calls = false;
  // Those inside the host, outermost first, shown or not. Frames whose time the filters give to the
  // caller are left out, as are all frames while tracing is off.
  std::span<const Call> frames;
  // Whether its time is self time of something shown: the last frame or, without one, the host.
  bool is_shown = false;
};

// What CallWalker tells an analysis. A visitor derives from this and hides the functions that it
// needs; nothing is virtual, since each runs once per call.
struct CallVisitor {
  // It slows the walk as a filter does.
  bool needs_cpu_time() const { return false; }
  // Whether it wants sample(). It gets none unless Scope::has_samples().
  bool needs_samples() const { return false; }
  // The calls that follow are of this stream. `root` stands in as the caller of the outermost.
  void begin(StreamId /*stream*/, Call& /*root*/) {}
  // The event that the next of the calls below is about, unless the walk of a span has ended.
  void at(const trace::Event& /*event*/) {}
  // For every call, shown or not.
  void enter(Call& /*call*/, const Call& /*caller*/) {}
  // For a call that passes all filters, just before leave().
  void finish(const Call& /*call*/, const Outcome& /*outcome*/) {}
  // In place of finish(), for a call that lasted long enough but is not shown.
  void finish_hidden(const Call& /*call*/, const Outcome& /*outcome*/) {}
  // In place of both, for time off the CPU that is too short for the recording's -t.
  void finish_short_sleep(const Call& /*call*/, const Outcome& /*outcome*/) {}
  // Pairs with enter().
  void leave(const Call& /*call*/) {}
  // A marker, a landing or a loss, which stands where a call at `depth` would.
  void instant(const trace::Event& /*event*/, std::uint32_t /*depth*/) {}
  // In time order with the calls. Of the visitors of a parallel walk, just one gets each.
  void sample(const SampledStack& /*stack*/) {}
  // Likewise, for one that stands for time off the CPU inside a kept call. It has one frame.
  void sampled_time_off_cpu(const SampledStack& /*stack*/) {}
};

}  // namespace mixtrace::analysis
