#include "planner/values/event_items.h"

#include <algorithm>

#include "trace/text_fields.h"

namespace mixtrace::planner {
namespace {

using symbols::DemangleStyle;

bool names_any(std::string_view item, filter::PatternLanguage language,
               std::initializer_list<const char*> events) {
  if (!item.starts_with("linux:") || is_tracepoint_item(item)) return false;
  const EventPattern pattern(item, language);
  return std::ranges::any_of(events, [&](const char* name) { return pattern.matches(name); });
}

}  // namespace

EventPattern::EventPattern(std::string_view item, filter::PatternLanguage language)
    : system_(item.substr(0, item.find(':')), language, DemangleStyle::kNone),
      name_(item.substr(item.find(':') + 1), language, DemangleStyle::kNone) {}

bool EventPattern::matches(std::string_view event) const {
  filter::DisplayedName system(trace::take_until(event, ':'), DemangleStyle::kNone);
  filter::DisplayedName name(event, DemangleStyle::kNone);
  return system_.matches(system) && name_.matches(name);
}

bool is_switch_item(std::string_view item, filter::PatternLanguage language) {
  return names_any(item, language, {"linux:schedule", "linux:sched-in", "linux:sched-out"});
}

bool is_scheduler_item(std::string_view item, filter::PatternLanguage language) {
  return is_switch_item(item, language) ||
         names_any(item, language, {"linux:task-new", "linux:task-exit", "linux:task-name"});
}

}  // namespace mixtrace::planner
