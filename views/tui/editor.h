#pragma once

#include <string>

#include "trace/model.h"
#include "views/tui/terminal.h"
#include "views/tui/window.h"

namespace mixtrace::views::tui {

// Runs $EDITOR at the line, and waits for it. A relative path is also looked for beside the module.
// Throws Error.
void edit_source(Terminal& terminal, const SourceLine& source, const trace::Module& module);

}  // namespace mixtrace::views::tui
