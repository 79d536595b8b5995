// The entries, exits and instants that pass the filters, of all streams merged by time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"

namespace mixtrace {
class Progress;
}

namespace mixtrace::analysis {

// Every entry has its exit, though that may be one that never happened: see `ending`.
// kCaller comes only after list_callers().
struct Step {
  enum Kind : std::uint8_t { kEntry, kExit, kLanding, kMarker, kLost, kCaller };

  Nanos time = 0;
  Nanos duration = 0;  // Of an exit; of a landing, that of the outermost call that it left.
  Nanos self = 0;      // Of an exit.
  // The arguments and call site of an entry, the result of an exit, or a marker's data: see
  // trace/values.h and analysis/value_text.h. The bytes last only as long as the step.
  std::string_view payload;
  FunctionId function{};
  std::uint32_t lost = 0;  // How many records; 0 if that is not known.
  std::uint32_t depth = 0;
  std::uint32_t recorded_depth = 0;  // Counts the callers that the filters hide, too.
  StreamId stream{};
  Kind kind = kEntry;
  Origin origin = Origin::kCalled;
  Ending ending = Ending::kReturned;
  bool is_start_estimated = false;  // Of an entry and of its exit.

  friend bool operator==(const Step&, const Step&) = default;
};

// Where a thread was when its trace ended, or tracing was last turned off,
// whatever the filters hide.
struct FinalStack {
  StreamId stream{};
  std::vector<Call> calls;  // Outermost first.
};

// A stream takes memory only between its first step and its last. When very many overlap, each
// keeps just a slice of its chunk, and decodes the chunk again for the next slice.
class Timeline {
 public:
  static constexpr std::size_t kDefaultEventBudget = std::size_t{16} << 20;

  // `progress` may be null. It advances by events. `event_budget` bounds those held decoded.
  explicit Timeline(const Scope& scope, Progress* progress = nullptr,
                    std::size_t event_budget = kDefaultEventBudget);
  // Of some of the scope's streams only.
  Timeline(const Scope& scope, std::span<const StreamId> streams, Progress* progress = nullptr,
           std::size_t event_budget = kDefaultEventBudget);
  ~Timeline();

  // Before the entry of a function with the backtrace trigger, each of its callers gets a step,
  // outermost first and whatever the filters say. Call it before next().
  void list_callers() { lists_callers_ = scope_.has_backtraces(); }

  // The next few steps, all of one stream and valid until the next call. Empty at the end.
  std::span<const Step> next();

  // Complete once next() has reached the end.
  const std::vector<FinalStack>& final_stacks() const { return final_stacks_; }

 private:
  class Cursor;
  // A stream and a time that none of its remaining steps precedes.
  struct Waiting {
    Nanos time;
    // Decides between steps of the same time: the rank, and then the thread's id, as in uftrace.
    std::tuple<std::int32_t, std::int32_t, StreamId> order;
    StreamId stream;
    std::unique_ptr<Cursor> cursor;  // Null until it is needed.
  };

  static bool is_later(const Waiting& a, const Waiting& b);
  std::span<const Step> next_recorded();
  bool take_external_event();

  const Scope& scope_;
  Progress* progress_;
  std::size_t slice_size_ = 0;
  bool lists_callers_ = false;
  trace::Chunk decoded_;
  std::vector<Waiting> heap_;  // The earliest is on top.
  std::vector<FinalStack> final_stacks_;

  // For merging extern.dat in, which only a timeline of all streams does.
  std::span<const trace::ExternalEvent> external_;
  std::span<const Step> unsent_;
  Step external_step_;
  struct {
    StreamId stream{};
    std::uint32_t open = 0;  // Shown calls.
  } latest_;
};

}  // namespace mixtrace::analysis
