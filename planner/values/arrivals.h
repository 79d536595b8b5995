// Where a function really gets its arguments. An optimiser that sees all callers may drop the
// parameters that are unused or constant, split others, and move up the rest. GCC does that to a
// clone with a name of its own. Clang changes the function itself, and also lets callers leave the
// register of an unused parameter as it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/calling_convention.h"

namespace mixtrace::planner {

// With neither a place nor a constant, the value is optimised out.
struct Arrival {
  ValuePlace usual;  // By the calling convention.
  std::optional<ValuePlace> place;
  std::optional<std::uint64_t> constant;
};

// `symbol` is as in the file, with any suffix such as .constprop.0.
bool is_clone(std::string_view symbol);

// One for each parameter.
std::vector<Arrival> arrivals_of(const symbols::Signature& signature, std::string_view symbol);

}  // namespace mixtrace::planner
