// What -a knows of common library functions without debug information.
#pragma once

#include <string_view>

#include "recorder/values/value_rules.h"

namespace mixtrace::recorder {

// Empty for a symbol that is not known.
Specs library_signature(std::string_view symbol);

// One that those signatures name, or null.
const trace::Enum* library_enum(std::string_view name);

}  // namespace mixtrace::recorder
