#include "recorder/kernel/kernel_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "planner/values/event_items.h"
#include "recorder/setup/program.h"
#include "trace/text_fields.h"
#include "utils/environment.h"
#include "utils/log.h"

namespace mixtrace::recorder {
namespace {

std::vector<std::string> event_items(const Config& config) {
  std::vector<std::string> all;
  for (std::string_view items : config.values.events) {
    while (!items.empty()) all.emplace_back(trace::take_until(items, ';'));
  }
  return all;
}

std::string why_off_by_default(const Config& config) {
  if (variable("MIXTRACE_SCHED") == "0") return "MIXTRACE_SCHED is 0";
  if (!config.values.events.empty()) return "-E replaces the default events";
  if (config.filters.patches.empty() && is_python_script(config)) {
    return "they are off for a Python program without -P";
  }
  return {};
}

}  // namespace

bool uses_tracefs(const Config& config) {
  const std::vector<std::string> items = event_items(config);
  return config.kernel.depth > 0 ||
         std::any_of(items.begin(), items.end(), planner::is_tracepoint_item);
}

KernelChoice choose_kernel_events(const Config& config) {
  KernelChoice choice;
  for (const std::string& item : event_items(config)) {
    if (planner::is_tracepoint_item(item)) choice.tracepoint_items.push_back(item);
    choice.task_events |= planner::is_scheduler_item(item, config.filters.language);
    choice.switches |= planner::is_switch_item(item, config.filters.language);
  }
  if (!choice.switches && config.kernel.default_events) {
    const std::string why = why_off_by_default(config);
    choice.switches = why.empty();
    choice.task_events |= choice.switches;
    if (!why.empty()) choice.why_no_switches = why + "; add -E linux:schedule";
  }
  const bool is_implied = std::any_of(config.filters.rules.begin(), config.filters.rules.end(),
                                      [](const filter::RuleOption& rule) {
                                        return rule.kind == filter::RuleOption::kCaller ||
                                               rule.kind == filter::RuleOption::kLocation;
                                      });
  if (is_implied) choice.why_no_switches = "-C and -L imply --no-sched";
  if (!config.kernel.switches) choice.why_no_switches.clear();
  choice.switches &= config.kernel.switches && !is_implied;
  return choice;
}

std::vector<std::string> matching_tracepoints(const std::vector<std::string>& items,
                                              const std::vector<std::string>& available,
                                              filter::PatternLanguage language) {
  std::set<std::string> chosen;
  for (const std::string& item : items) {
    const std::string_view text = std::string_view(item).substr(0, item.rfind('@'));
    const planner::EventPattern pattern(text, language);
    bool is_matched = false;
    for (const std::string& name : available) {
      if (text.find(':') == text.npos || !pattern.matches(name)) continue;
      is_matched = true;
      chosen.insert(name);
    }
    if (is_matched) continue;
    log::warn(fmt::format(
        "-E {} matched no tracepoint; write SYSTEM:NAME@kernel, as `mixtrace --list-event` shows",
        item));
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace mixtrace::recorder
