// info --symbols and info --system.
#pragma once

#include <optional>
#include <string>

#include "symbols/demangle.h"
#include "trace/reader.h"
#include "views/common/output.h"

namespace mixtrace::views {

// Those of the executable. `directory` is where its .sym file may be.
void list_symbols(const trace::Reader& reader, const std::string& directory,
                  symbols::DemangleStyle style, Output& out);

void describe_system(const trace::SystemInfo& system, Output& out);

}  // namespace mixtrace::views
