// Recording, with what the recorder cannot do alone: a script (-S), and sending (--host).
#pragma once

#include "cmds/options/options.h"
#include "views/script/script.h"

namespace mixtrace::cmds {

// As recorder::record(). A script or a transfer that fails makes a status of 0 into 1. A recording
// that could not be sent is kept in the directory of -d.
int record_program(const Options& options, recorder::Config config);

views::ScriptConfig script_config(const Options& options, bool recording);

// For showing a recording that these options have just made: its filters are not applied twice.
Options without_recording_filters(Options options);

}  // namespace mixtrace::cmds
