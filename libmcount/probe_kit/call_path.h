// Finds the calls that have led to a stand-in, so that a probe can charge them for what it has
// seen.
//
// A path starts with the thread's open calls, whatever the filters say of them. The untraced
// functions between the innermost of those and the stand-in have no frames, and are found by
// unwinding. The path ends at the function that *asked*: the replaced function is not on it, nor
// the *plumbing* that only passes the request on.
//
//   the stack   main > solve > grow > std::allocator::allocate > operator new
//               open calls     unwound     plumbing              has the stand-in
//   the path    main > solve > grow
//
// Each function on a path is followed by those inlined into it that make the next call.
//
// A time filter changes no path. A function that can reach a stand-in is never pruned, and a frame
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
