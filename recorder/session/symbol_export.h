// The executable's NAME.sym and NAME.dbg, which users of uftrace keep for --with-syms.
#pragma once

#include <string>

#include "planner/files/module_file.h"

namespace mixtrace::recorder {

// The trace needs neither, so this writes nothing for a large program, and a failure is no error.
void export_symbols(const std::string& directory, planner::ModuleFile& file,
                    bool with_debug_information);

}  // namespace mixtrace::recorder
