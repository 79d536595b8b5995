// The classes to which a program charges its allocations, with MIXTRACE_MEMORY_CLASS. They nest,
// and each thread has its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libmcount/probe_kit/tracker.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::memory {

struct OpenClasses {
  static constexpr std::uint32_t kMostDepth = 32, kLongestName = 512;

  struct Level {
    TextId text;  // The whole name, as in "communicator/group".
    std::uint32_t size;
  };

  TextId current;
  std::uint32_t depth;  // Those beyond kMostDepth count as their parent.
  Level levels[kMostDepth];
  char name[kLongestName];
};
extern constinit thread_local OpenClasses open_classes;

// Empty outside all.
inline TextId current_class() { return open_classes.current; }

// Returns a handle, or 0 if memory is not tracked. The name ends at `size` or at a NUL.
std::uint64_t begin_class(const CallSite& site, const char* name, std::size_t size);
// Ends that class and any left open inside it. With 0, ends the innermost.
void end_class(const CallSite& site, std::uint64_t handle);

}  // namespace mixtrace::runtime::memory
#pragma GCC visibility pop
