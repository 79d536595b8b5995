// How the runtime calls and replaces functions of the program's libraries, though it links to none
// of them and cannot use dlsym. The recorder looks each address up in the library's file, and sends
// it with the module's plan under a number that both sides know: a *binding*.
//
// A *stand-in* is an ordinary function of the runtime that replaces a library's function. The plan
// patches the library function's entry, so calls from inside that library arrive too:
//
//   the program -> execve's patched entry -> the stand-in -> bound<...>(kExecve) -> execve's body
//
// The stand-in runs inside the function's traced call, if there is one. MIXTRACE_STAND_IN puts it
// into a section that the linker joins into one array, where apply_bindings() finds it by its
// binding. For a whole table of stand-ins, see probe_kit/stand_ins.h.
#pragma once

#include <cstdint>

#include "protocol/plan.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

extern constinit std::uint64_t bound_addresses[protocol::kBindingCount];

// Null if no loaded module has supplied it.
template <typename Pointer>
Pointer bound(protocol::Binding binding) {
  return reinterpret_cast<Pointer>(bound_addresses[static_cast<std::uint32_t>(binding)]);
}

struct alignas(16) StandIn {
  protocol::Binding binding;
  void (*function)();
};

// At namespace scope. `name` is a plain identifier.
#define MIXTRACE_STAND_IN(binding, name)                                       \
  [[gnu::used, gnu::section("mixtrace_stand_ins")]] static const struct {      \
    alignas(::mixtrace::runtime::StandIn)::mixtrace::protocol::Binding number; \
    decltype(&(name)) function;                                                \
  } name##_stand_in = {binding, name}

// Before the arena becomes read-only.
void apply_bindings(const protocol::BoundAddress* addresses, std::uint32_t count, char* arena);
void forget_bindings(std::uint64_t begin, std::uint64_t end);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
