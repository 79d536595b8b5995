// Where the result of a command goes.
#pragma once

#include <functional>

#include "cmds/options/options.h"
#include "trace/job/job_reader.h"
#include "trace/reader.h"
#include "views/common/output.h"

namespace mixtrace::cmds {

// Gives `write` the file of -o or the standard output: on a terminal, in colour and through a
// pager. This changes signal dispositions, so it must not come before the traced program has run.
void show(const Options& options, const std::function<void(views::Output&)>& write);

// One that can show colours and run a pager.
bool is_capable_terminal(int fd);

// Without -d: the usual name, or the working directory if we are inside the data, or the old name.
std::string directory_to_read(const Options& options);

// How trace::open_job() is to open a directory for these options.
trace::JobOptions job_options(const Options& options);

// Opens the data directory, and shows a view of it.
void show_trace(const Options& options,
                const std::function<void(const trace::Reader&, views::Output&)>& view);

}  // namespace mixtrace::cmds
