// A selection applied to one trace: patterns have become flags, and thread ids streams.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "analysis/split_parts.h"
#include "analysis/tasks.h"
#include "filter/rule_set.h"
#include "protocol/filter_machine.h"
#include "trace/reader.h"
#include "utils/team.h"

namespace mixtrace::analysis {

struct FunctionFilter {
  protocol::FunctionRule rule;
  trace::Nanos min_duration = 0;  // Whatever the options say.
  bool is_off_cpu = false;
  bool is_preemption = false;
  bool is_never_self_time = false;  // Not even if it is too short to be kept.
  bool needs_caller = false;        // Hidden, with its callees, outside all calls.
  bool is_event = false;            // No function of the program.
  bool is_absent = false;           // An event that is not wanted.
  bool focus = false;               // -D counts from here.
};

// Even if the run was too short for any sample.
bool was_sampled(const trace::Metadata& metadata);

// Does not change once made, so workers share it.
class Scope {
 public:
  // `focus` is a displayed name. Throws Error for a pattern that cannot be understood.
  // With a team of several, all its members must run the same analyses on their scopes.
  Scope(const trace::Reader& reader, const Selection& selection,
        const std::optional<std::string>& focus = std::nullopt, const Team& team = Team::alone());

  // The same over the whole run, where -F hides nothing and tracing is never off. The walk still
  // tells in Call::callee_state whether a call is inside a function of -F.
  Scope widened() const;

  const trace::Reader& reader() const { return reader_; }
  const Team& team() const { return team_; }
  const trace::Metadata& metadata() const { return metadata_; }
  const trace::Function& function(trace::FunctionId id) const {
    return metadata_.functions[trace::index_of(id)];
  }
  const trace::Stream& stream(trace::StreamId id) const {
    return metadata_.streams[trace::index_of(id)];
  }

  // As the reader's, but a call of a function that the compiler has split is one call.
  bool read_chunk(trace::StreamId stream, std::size_t index, trace::Chunk& chunk) const;

  symbols::DemangleStyle demangle() const { return demangle_; }
  const protocol::FilterSettings& settings() const { return settings_; }
  trace::Nanos min_duration() const { return settings_.min_duration; }
  trace::Nanos min_cpu_time() const { return min_cpu_time_; }
  // Whether the trace tells when threads were off the CPU.
  bool has_switch_events() const { return has_switch_events_; }
  // Whether it does so for all threads.
  bool knows_cpu_times() const {
    return has_switch_events_ && (!metadata_.end || metadata_.end->why_no_switches.empty());
  }
  // Whether sums are to include the time of the calls that the recording's -t has dropped.
  bool has_samples() const { return has_samples_; }
  // Whether the filters turn some kept calls into their callers' self time by how they end.
  bool drops_calls() const { return drops_calls_; }
  // By anything but -t.
  bool hides_calls() const { return hides_calls_; }
  bool has_focus() const { return has_focus_; }
  bool has_backtraces() const { return has_backtraces_; }
  bool events_outside_calls() const { return events_outside_calls_; }
  // Whether a chunk's list of open calls is too little to start a walk from.
  bool needs_whole_streams() const { return has_conditions_ || has_range_ || has_toggles(); }

  // -r. Both ends belong to it.
  bool has_range() const { return has_range_; }
  trace::Nanos range_begin() const { return range_begin_; }
  trace::Nanos range_end() const { return range_end_; }
  bool is_in_range(trace::Nanos time) const { return time >= range_begin_ && time <= range_end_; }
  bool reaches_into_range(trace::Nanos begin, trace::Nanos end) const {
    return end >= range_begin_ && begin <= range_end_;
  }
  // The nearest time that is in the range.
  trace::Nanos clip(trace::Nanos time) const { return std::clamp(time, range_begin_, range_end_); }
  // Whether -F or -N has matched a function.
  bool selects_by_callers() const { return settings_.has_selection || has_exclusions_; }

  bool has_toggles() const { return !starts_tracing_ || !toggles_.empty(); }
  // Whether tracing is on just before this time.
  bool is_tracing_before(trace::Nanos time) const {
    const auto passed = std::lower_bound(toggles_.begin(), toggles_.end(), time);
    return starts_tracing_ == ((passed - toggles_.begin()) % 2 == 0);
  }

  // By function id.
  const std::vector<FunctionFilter>& filters() const { return filters_; }

  // The selected ones.
  const std::vector<Task>& tasks() const { return tasks_; }
  const std::vector<trace::StreamId>& streams() const { return streams_; }
  std::uint64_t event_count() const { return event_count_; }
  bool ends_in_exec(trace::StreamId id) const { return ends_in_exec_[trace::index_of(id)]; }

  // What was asked for and is not in the trace.
  const std::vector<filter::Unmatched>& unmatched_rules() const { return unmatched_rules_; }
  const std::vector<std::int32_t>& unmatched_tids() const { return unmatched_tids_; }

 private:
  void match_functions(const filter::RuleSet& rules, const Selection& selection,
                       const std::optional<std::string>& focus);
  void narrow_focus(const std::string& focus);
  void choose_events(const Selection& selection);
  void choose_kernel_side(const Selection& selection);
  void place_range(const Selection& selection);
  void select_tasks(const std::vector<std::int32_t>& tids);

  const trace::Reader& reader_;
  const Team& team_;
  const trace::Metadata& metadata_;
  symbols::DemangleStyle demangle_;
  protocol::FilterSettings settings_;
  bool hides_calls_;
  trace::Nanos min_cpu_time_ = 0;
  bool has_switch_events_ = false;
  bool has_samples_ = false;
  bool drops_calls_ = false;
  bool has_conditions_ = false;
  bool has_backtraces_ = false;
  bool events_outside_calls_;
  bool has_exclusions_ = false;
  bool has_range_ = false;
  trace::Nanos range_begin_ = 0, range_end_ = UINT64_MAX;
  bool starts_tracing_ = true;
  std::vector<trace::Nanos> toggles_;
  bool has_focus_;
  std::vector<FunctionFilter> filters_;
  SplitParts split_parts_;
  std::vector<Task> tasks_;
  std::vector<trace::StreamId> streams_;
  std::uint64_t event_count_ = 0;
  std::vector<bool> ends_in_exec_;
  std::vector<filter::Unmatched> unmatched_rules_;
  std::vector<std::int32_t> unmatched_tids_;
};

}  // namespace mixtrace::analysis
