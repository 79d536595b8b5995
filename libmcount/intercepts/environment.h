// Keeps the variables that bring the runtime in out of the program's sight, and hands them to each
// program that it runs, whatever environment it gives that one.
#pragma once

#include <cstdint>

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

inline constexpr char kPreload[] = "LD_PRELOAD";

// The value of a NAME=VALUE entry if it has this name, else null.
const char* value_of(const char* name, const char* entry);

const char* find_variable(const char* name, char** environment);
// From the auxiliary vector that follows the environment at the start; 0 if it has none.
std::uint64_t auxiliary_value(std::uint64_t type, char** environment);

// Once the start-up modules are patched, and before the C library looks at `environment`.
void hide_variables(char** environment);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
