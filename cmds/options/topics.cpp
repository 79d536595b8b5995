#include "cmds/options/topics.h"

#include <fmt/core.h>

#include "probes/all_probes.h"
#include "utils/error.h"
#include "views/topics/topics.h"

namespace mixtrace::cmds {
namespace {

CommandSet commands_of(const views::Topic& topic) {
  const auto taken = [&](views::Topic::Command bit, CommandId id) {
    return (topic.commands & bit) != 0 ? id : 0U;
  };
  return kReport | taken(views::Topic::kLive, kLive) | taken(views::Topic::kGraph, kGraph) |
         taken(views::Topic::kDump, kDump) | taken(views::Topic::kInfo, kInfo);
}

}  // namespace

views::Topics all_topics() {
  static const std::vector<const views::Topic*> topics = [] {
    std::vector<const views::Topic*> all{&views::kFunctionsTopic, &views::kTaskTopic,
                                         &views::kRanksTopic};
    for (const probes::Probe& probe : probes::all_probes())
      all.insert(all.end(), probe.topics.begin(), probe.topics.end());
    all.push_back(&views::kLinesTopic);
    return all;
  }();
  return topics;
}

std::vector<Option> topic_options() {
  std::vector<Option> options;
  for (const views::Topic* topic : all_topics()) {
    if (topic->help.empty()) continue;
    options.push_back({.name = topic->name,
                       .commands = commands_of(*topic),
                       .help = topic->help,
                       .apply = [](Options&, std::string_view) {},
                       .topic = topic});
  }
  return options;
}

const views::Topic& chosen_topic(const Options& options) {
  const views::Topic* chosen = nullptr;
  for (const views::Topic* topic : options.topics) {
    if (topic == chosen || (commands_of(*topic) & options.command_id()) == 0) continue;
    if (chosen == nullptr || (chosen == &views::kRanksTopic && topic->tables.size() > 1)) {
      chosen = topic;
    } else if (topic != &views::kRanksTopic || chosen->tables.size() == 1) {
      throw Error(fmt::format("cannot use --{} with --{}", chosen->name, topic->name),
                  fmt::format("each asks for a {} of its own",
                              options.command_id() == kGraph ? "graph" : "report"),
                  "give one of them");
    }
  }
  return chosen != nullptr ? *chosen : views::kFunctionsTopic;
}

}  // namespace mixtrace::cmds
