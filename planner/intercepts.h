// Patches that serve the runtime itself, whatever the user traces. At an *intercept* the runtime
// sees a call before the function runs: it must know of a longjmp, say, to close the calls that are
// jumped over. A *stand-in* is a function of the runtime that runs in place of a library's, and
// gets the address of the original as a *binding*.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

// Finds the functions of a module that the runtime must see whatever the options ask for: those
// that jump, make tasks, load modules, set signal actions or walk the stack.
void choose_intercepts(LoadedModule& module);

// The function by which the loader tells debuggers of changes to its list. Nothing else of the
// loader is hooked: it runs before thread-local storage exists, and keeps registers that we would
// not.
void intercept_loader(LoadedModule& loader);

// For probes that must see mappings which are made through the C library's syscall().
void stand_in_for_syscall(LoadedModule& module);

// Keeps the signals that the runtime needs from being blocked.
void guard_signal_masks(LoadedModule& module);

// Where samples are taken: the functions that start threads, block signals or throw. The second
// comes after pruning.
void choose_tick_intercepts(LoadedModule& module);
void choose_timed_system_calls(LoadedModule& module);

// For a ProbePlan's `choose`; see libmcount/bindings.h. Each returns false if the module does not
// define the name, or its entry cannot be patched. With `look_in_symtab`, a function need not be
// exported.
bool add_stand_in(LoadedModule& module, std::string_view name, protocol::Binding binding,
                  bool look_in_symtab = false);
// Saves time, if many of these will follow.
void expect_stand_ins(LoadedModule& module, std::span<const std::string> names);
// The address is that of the entry, so a call to it is traced and intercepted like any other.
bool bind_function(LoadedModule& module, std::string_view name, protocol::Binding binding,
                   bool look_in_symtab = false);
bool defines_function(LoadedModule& module, std::string_view name, bool look_in_symtab);

// Keeps what other probes have said of the module.
void add_probe_problem(LoadedModule& module, std::string_view problem);

}  // namespace mixtrace::planner
