#include "cmds/recording.h"

#include "cmds/run.h"
#include "filter/rule_set.h"
#include "recorder/agent.h"
#include "recorder/kept_pid.h"
#include "utils/log.h"

namespace mixtrace::cmds {

int run_with_pid_choice(const Options& options, const std::function<int(const Options&)>& command) {
  if (!options.keep_pid) return command(options);
  return recorder::keep_pid(options.record, [&](const recorder::Config& config) {
    Options in_recorder = options;
    in_recorder.record = config;
    return reporting_errors([&] { return command(in_recorder); });
  });
}

int run_agent_client(const Options& options) {
  using filter::RuleOption;
  const analysis::Selection& selection = options.selection;
  if (!options.operands.empty()) {
    log::warn("ignoring '" + options.operands.front() + "': with -p no program is run");
  }
  recorder::FilterChange change{.rules = selection.rules};
  std::erase_if(change.rules, [](const RuleOption& rule) {
    return rule.kind == RuleOption::kHide || rule.kind == RuleOption::kLocation;
  });
  // The agent's answer has no room for the cause of a refusal, so mistakes are found here.
  const filter::RuleSet checked({.rules = change.rules, .language = selection.language});

  const auto given = [&](std::string_view name) { return options.given.contains(name); };
  if (given("trace") || given("disable")) change.tracing = selection.starts_tracing;
  if (given("depth")) change.max_depth = selection.max_depth;
  if (given("time-filter")) change.min_duration_ns = selection.min_duration;
  if (given("match")) change.language = selection.language;
  recorder::send_to_agent(*options.agent_pid, change);
  return 0;
}

}  // namespace mixtrace::cmds
