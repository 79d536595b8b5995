// The commands themselves. Each returns our exit status, or throws Error.
#pragma once

#include <functional>

#include "cmds/options/options.h"

namespace mixtrace::cmds {

int run_record(const Options& options);
int run_live(const Options& options);
int run_replay(const Options& options);
int run_report(const Options& options);
int run_graph(const Options& options);
int run_info(const Options& options);
int run_dump(const Options& options);
int run_script(const Options& options);
int run_recv(const Options& options);
int run_tui(const Options& options);
int run_doctor(const Options& options);

// With those of the trace's default.opts put first, if the command reads a trace.
Options with_saved_options(const Options& options);

// Does whatever the options ask for.
int run(const Options& options);

// Calls `work`. What it throws is reported to the user, and becomes an exit status.
int reporting_errors(const std::function<int()>& work);

}  // namespace mixtrace::cmds
