#pragma once

#include <string>

#include "trace/model.h"
#include "views/tui/terminal.h"

namespace mixtrace::views::tui {

// Runs $EDITOR at the function's source line, and waits for it. A relative path is also looked for
// beside the function's module. Throws Error.
void edit_source(Terminal& terminal, const trace::Function& function, const trace::Module& module);

}  // namespace mixtrace::views::tui
