// The topics, and the options --NAME that ask for them.
#pragma once

#include <vector>

#include "cmds/options/option_table.h"
#include "cmds/options/options.h"
#include "views/table/topic.h"

namespace mixtrace::cmds {

// In the order of the help.
views::Topics all_topics();
std::vector<Option> topic_options();

// The topic that the options ask this command for, or else that of functions. Beside another topic,
// --ranks is no topic, but means "--by rank". Throws Error if there are two.
const views::Topic& chosen_topic(const Options& options);

}  // namespace mixtrace::cmds
