// Finds CPython among a process's modules, and tells a Python program from a native one.
#pragma once

#include <string>

#include "filter/config.h"
#include "planner/loaded_module.h"

namespace mixtrace::planner {

// If the module holds the first interpreter of its process, gives the bridge its functions. Sets
// the module's `is_python`, or its `probe_problem`.
void bind_python(LoadedModule& module, const ModuleList& all);

// The `python` command itself, as opposed to a program that embeds the interpreter.
bool is_python_command(const symbols::ElfFile& executable);
// The same, unless it is too old for the bridge.
bool is_traceable_python_command(const symbols::ElfFile& executable);

// A plain -P. asks for the whole program, which here is the script. So it is left out of the
// options that choose among the interpreter's own functions.
filter::Config filters_for_interpreter(const filter::Config& filters);

// Whether the file holds the interpreter, or calls it.
bool uses_python(const symbols::ElfFile& file);

// Whether running this file leads to the `python` command: by its #! line, or by its name, as with
// the scripts that version managers put in its place.
bool leads_to_python(const std::string& path);

}  // namespace mixtrace::planner
