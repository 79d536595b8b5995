// The names of the functions that have I/O probes.
#pragma once

#include <string>

#include "probes/io/calls.h"

namespace mixtrace::trace {

// As the program's source has it. `function` must exist.
inline std::string io_function_name(protocol::IoFunction function) {
  std::string name = function.spec().name;
  if (!function.is_variant()) return name;
  if (!function.is_async()) return name + "_c";
  if (name.back() == '2') name.pop_back();
  return name + "_async";
}

}  // namespace mixtrace::trace
