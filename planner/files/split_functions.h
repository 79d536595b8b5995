// Pairs the halves of the functions that the compiler has split; see symbols/generated_symbols.h.
#pragma once

#include <cstddef>
#include <map>

#include "planner/files/module_file.h"
#include "protocol/function_table.h"

namespace mixtrace::planner {

// By index, for each part and each function that calls a part of its own.
std::map<std::size_t, protocol::SplitTags> find_split_functions(ModuleFile& file);

}  // namespace mixtrace::planner
