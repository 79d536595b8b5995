#include "cmds/options/options.h"

#include <algorithm>

#include "cmds/options/topics.h"
#include "cmds/options/tracks.h"
#include "cmds/options/version.h"
#include "utils/error.h"
#include "views/topics/topics.h"

namespace mixtrace::cmds {
namespace {

template <typename View>
View with_shared_options(View view, const Options& options) {
  view.selection = options.selection;
  view.fields = options.fields;
  view.srcline = options.srcline;
  return view;
}

analysis::Selection reapply(const Options& options, Trait trait, bool is_wanted) {
  Options fresh{.command = options.command};
  for (const Use& use : options.uses) {
    if (use.option->has(trait) == is_wanted) use.option->apply(fresh, use.value);
  }
  return std::move(fresh.selection);
}

}  // namespace

analysis::Selection selection_with(Trait trait, const Options& options) {
  return reapply(options, trait, true);
}

analysis::Selection selection_without(Trait trait, const Options& options) {
  return reapply(options, trait, false);
}

recorder::Config record_config(const Options& options) {
  if (options.operands.empty()) {
    throw Error("nothing to trace", "no program is given",
                "name it after the options, as in: mixtrace record -P. ./app");
  }
  recorder::Config config = options.record;
  config.probes = all_plans();
  config.command = options.operands;
  config.command_line = options.command_line;
  config.words = options.words;
  config.version = version_text();
  config.directory = options.directory.value_or(config.directory);
  config.source_lines = options.srcline || config.values.automatic;

  const analysis::Selection& selection = options.selection;
  config.filters.rules = selection.rules;
  config.filters.language = selection.language;
  config.filters.demangle = selection.demangle.value_or(config.filters.demangle);
  config.filters.max_depth = selection.max_depth;  // Without -D, only --max-stack limits it.
  config.filters.min_duration_ns = selection.min_duration;
  config.filters.min_size = selection.min_size;
  config.samples = selection.samples;
  config.kernel.default_events = selection.events;
  config.kernel.switches = selection.scheduler_events;
  recorder::take_kernel_rules(config.filters.rules, config.kernel);
  config.starts_tracing = selection.starts_tracing;
  if (!selection.library_calls) config.library_calls = planner::LibraryCalls::kNone;
  return config;
}

views::ReplayConfig replay_config(const Options& options) {
  return with_shared_options(options.replay, options);
}

views::ReportConfig report_config(const Options& options) {
  views::ReportConfig config = with_shared_options(options.report, options);
  config.ranks = options.ranks;
  if (chosen_topic(options).tables.size() == 1 ||
      std::ranges::count(options.topics, &views::kRanksTopic) == 0)
    return config;
  if (config.table.value_or("rank") != "rank") {
    throw Error("cannot use --ranks with --by " + *config.table, "each chooses a table",
                "give one of them");
  }
  config.table = "rank";
  return config;
}

views::GraphConfig graph_config(const Options& options) {
  views::GraphConfig config = with_shared_options(views::GraphConfig{}, options);
  const views::Topic& topic = chosen_topic(options);
  config.by_task = &topic == &views::kTaskTopic;
  if (topic.weigh != nullptr) config.weight = &topic;
  if (!options.operands.empty()) config.function = options.operands.front();
  return config;
}

}  // namespace mixtrace::cmds
