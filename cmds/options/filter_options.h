// The options that select calls by time, and that turn tracing on or off. Each throws BadValue.
#pragma once

#include <string_view>

#include "cmds/options/options.h"

namespace mixtrace::cmds {

// -t and -r exclude each other: the later wins.
void set_time_filter(Options& options, std::string_view value);
void set_time_range(Options& options, std::string_view value);

void set_initial_tracing(Options& options, std::string_view value);
void add_signal_triggers(Options& options, std::string_view value);

}  // namespace mixtrace::cmds
