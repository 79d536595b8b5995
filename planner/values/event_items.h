// An item of -E names an SDT probe, an event of the scheduler or a tracepoint. The planner enables
// the first kind and the recorder the others, so both must tell them apart.
#pragma once

#include <string_view>

#include "filter/pattern.h"

namespace mixtrace::planner {

// SYSTEM:NAME, of which each half is a pattern.
class EventPattern {
 public:
  EventPattern(std::string_view item, filter::PatternLanguage language);
  bool matches(std::string_view event) const;

 private:
  filter::Pattern system_, name_;
};

// Whether an item of -E is for the kernel's tracepoints.
constexpr bool is_tracepoint_item(std::string_view item) {
  return item.ends_with("@kernel") || item.ends_with("@k");
}

// Whether it names one of perf's events, such as linux:task-new or linux:schedule.
bool is_scheduler_item(std::string_view item, filter::PatternLanguage language);
// Whether it names the switches among those.
bool is_switch_item(std::string_view item, filter::PatternLanguage language);

}  // namespace mixtrace::planner
