// What the recorder does to a data directory, apart from writing the trace.
#pragma once

#include <string>

#include "planner/files/module_file.h"

namespace mixtrace::recorder {

// The executable's NAME.sym and NAME.dbg, for --with-syms. It writes nothing for a large program.
void export_symbols(const std::string& directory, planner::ModuleFile& file,
                    bool with_debug_information);

// Under sudo, gives the directory and all in it to the user who ran that.
void give_to_sudo_user(const std::string& directory);

}  // namespace mixtrace::recorder
