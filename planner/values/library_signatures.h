// What -a knows of common library functions without debug information.
#pragma once

#include <string_view>

#include "planner/values/value_rules.h"

namespace mixtrace::planner {

// Empty for a symbol that is not known.
Specs library_signature(std::string_view symbol);

// One that those signatures name, or null.
const trace::Enum* library_enum(std::string_view name);

}  // namespace mixtrace::planner
