// Addresses in the program's modules that the recorder has looked up, and the runtime's stand-ins
// for library functions.
//
// A stand-in is an ordinary function with the signature of the one that it replaces. It runs inside
// that function's traced call, if there is one, and calls the real code through bound().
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
