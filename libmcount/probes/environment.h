// Keeps the variables that bring the runtime in out of the program's sight, and hands them to each
// program that it runs, whatever environment it gives that one.
#pragma once

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// The value of a NAME=VALUE entry if it has this name, else null.
const char* value_of(const char* name, const char* entry);

// Once the start-up modules are patched, and before the C library looks at `environment`.
void hide_variables(char** environment);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
