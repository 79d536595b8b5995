// A selection applied to one trace: patterns have become flags, and thread ids streams.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "analysis/tasks.h"
#include "filter/selection.h"
#include "protocol/filter_machine.h"
#include "trace/reader.h"

namespace mixtrace::analysis {

struct FunctionFilter {
  protocol::FunctionRule rule;
  bool hidden = false;  // Left out, though its callees are not.
  bool focus = false;   // -D counts from here.
};

// Does not change once made, so workers share it.
class Scope {
 public:
  // `focus` is a displayed name. Throws Error for a pattern that cannot be understood.
  Scope(const trace::Reader& reader, const Selection& selection,
        const std::optional<std::string>& focus = std::nullopt);

  const trace::Reader& reader() const { return reader_; }
  const trace::Metadata& metadata() const { return metadata_; }
  const trace::Function& function(trace::FunctionId id) const {
    return metadata_.functions[trace::index_of(id)];
  }
  const trace::Stream& stream(trace::StreamId id) const {
    return metadata_.streams[trace::index_of(id)];
  }

  symbols::DemangleStyle demangle() const { return demangle_; }
  const protocol::FilterSettings& settings() const { return settings_; }
  trace::Nanos min_duration() const { return min_duration_; }
  // By anything but their duration.
  bool hides_calls() const { return hides_calls_; }
  bool has_focus() const { return has_focus_; }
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
  void match_functions(const Selection& selection, const std::optional<std::string>& focus);
  void select_tasks(const std::vector<std::int32_t>& tids);

  const trace::Reader& reader_;
  const trace::Metadata& metadata_;
  symbols::DemangleStyle demangle_;
  protocol::FilterSettings settings_;
  trace::Nanos min_duration_;
  bool hides_calls_;
  bool has_focus_;
  std::vector<FunctionFilter> filters_;
  std::vector<Task> tasks_;
  std::vector<trace::StreamId> streams_;
  std::uint64_t event_count_ = 0;
  std::vector<bool> ends_in_exec_;
  std::vector<filter::Unmatched> unmatched_rules_;
  std::vector<std::int32_t> unmatched_tids_;
};

}  // namespace mixtrace::analysis
