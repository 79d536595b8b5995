#include "cmds/recording.h"

#include "cmds/run.h"
#include "filter/rule_set.h"
#include "recorder/services/agent.h"
#include "recorder/setup/kept_pid.h"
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
  const analysis::Selection selection = selection_with(kGoesToAgent, options);
  if (!options.operands.empty()) {
    log::warn("ignoring '" + options.operands.front() + "': with -p no program is run");
  }
  // The agent's answer has no room for the cause of a refusal, so mistakes are found here.
  const filter::RuleSet checked({.rules = selection.rules, .language = selection.language});

  const Options::Settings& given = options.settings;
  recorder::send_to_agent(*options.agent_pid, {.tracing = given.tracing,
                                               .max_depth = given.max_depth,
                                               .min_duration_ns = given.min_duration,
                                               .language = given.language,
                                               .rules = selection.rules});
  return 0;
}

}  // namespace mixtrace::cmds
