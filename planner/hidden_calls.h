// Which of the functions that could not be hooked may hide a slow call, and how to say so.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "planner/loaded_module.h"
#include "symbols/demangle.h"

namespace mixtrace::planner {

// The module's skipped functions in which time can pass outside any hook.
std::vector<std::size_t> find_hiding_places(const LoadedModule& module);

// For one that samples have shown to run as long as the time filter asks.
std::string describe_hidden_call(ModuleFile& file, std::size_t function, SkipReason reason,
                                 symbols::DemangleStyle style);

// By hooked function: those of `places` whose time can count as its own.
std::map<std::size_t, std::set<std::size_t>> find_callers(const LoadedModule& module,
                                                          const std::vector<std::size_t>& places);
// For such a caller in which much time has passed between two events.
std::string describe_long_stretch(ModuleFile& file, std::size_t caller,
                                  const std::set<std::size_t>& places,
                                  symbols::DemangleStyle style);

// The ids of the hooked functions and library calls that a place calls, other than by a last jump.
std::set<std::uint32_t> find_hooked_callees(const LoadedModule& module, std::size_t place);
// For a caller of `place` below which one of those has been slow.
std::string describe_missing_caller(ModuleFile& file, std::size_t caller, std::size_t place,
                                    symbols::DemangleStyle style);

}  // namespace mixtrace::planner
