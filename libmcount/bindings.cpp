#include "libmcount/bindings.h"
#include "libmcount/listeners.h"

// From the linker.
extern "C" {
[[gnu::weak,
  gnu::visibility("hidden")]] extern const mixtrace::runtime::StandIn __start_mixtrace_stand_ins[];
[[gnu::weak,
  gnu::visibility("hidden")]] extern const mixtrace::runtime::StandIn __stop_mixtrace_stand_ins[];
}

namespace mixtrace::runtime {
namespace {

std::uint64_t stand_in_for(const protocol::BoundAddress& bound) {
  for (const StandIn* next = __start_mixtrace_stand_ins; next != __stop_mixtrace_stand_ins;
       next++) {
    if (next->binding == bound.binding) return reinterpret_cast<std::uint64_t>(next->function);
  }
  return bound.address;
}

}  // namespace

constinit std::uint64_t bound_addresses[protocol::kBindingCount] = {};

void apply_bindings(const protocol::BoundAddress* addresses, std::uint32_t count, char* arena) {
  for (const protocol::BoundAddress* bound = addresses; bound != addresses + count; bound++) {
    tell_listeners(&Listener::binding_supplied, *bound);
    std::uint64_t& address = bound_addresses[static_cast<std::uint32_t>(bound->binding)];
    // The first module keeps a binding. A stand-in serves one library, so a second runs without.
    const bool is_first = address == 0;
    if (is_first) address = bound->address;
    if (bound->stand_in_offset == 0) continue;
    *reinterpret_cast<std::uint64_t*>(arena + bound->stand_in_offset) =
        is_first ? stand_in_for(*bound) : bound->address;
  }
}

void forget_bindings(std::uint64_t begin, std::uint64_t end) {
  for (std::uint64_t& address : bound_addresses) {
    if (address >= begin && address < end) address = 0;
  }
}

}  // namespace mixtrace::runtime
