// The calls that have led to a probe.
//
// A path is the thread's open calls, whatever the filters say of them, and then the untraced
// functions between the innermost of those and the probe, which are found by unwinding. It ends at
// the function that *asked*: the probed call is not on it, nor the plumbing that leads there.
// Each function on it is followed by those inlined into it that make the next call.
//
// A time filter changes no path. A function that can reach a probe is never pruned, and a frame
// that stands for merged calls is open only while all of them are.
#pragma once

#include "libmcount/probe_kit/code_map.h"
#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// The caller of a function of ours, as it will be once that returns.
struct CallSite {
  std::uint64_t return_address, stack_pointer, frame_pointer;
};

// In a stand-in, or in any function of the runtime that it calls.
[[gnu::always_inline]] inline CallSite call_site() {
  return {reinterpret_cast<std::uint64_t>(__builtin_return_address(0)),
          reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()),
          *static_cast<const std::uint64_t*>(__builtin_frame_address(0))};
}

struct CallPath {
  protocol::PathId id{};
  std::uint64_t name_hash = 0;       // Of its last function; see CodeInfo.
  std::uint64_t return_address = 0;  // Into that function; 0 if it is unknown, as in Python.
  bool is_from_allocator = false;    // The probed call came from jemalloc or the like.
};

// Needs an open ledger.
CallPath find_call_path(Thread& thread, CallSite site);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
