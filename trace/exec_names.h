// The C library's functions that replace the running program.
#pragma once

#include <string_view>

namespace mixtrace::trace {

constexpr bool is_exec_name(std::string_view name) {
  return name.starts_with("execl") || name.starts_with("execv") || name == "fexecve";
}

}  // namespace mixtrace::trace
