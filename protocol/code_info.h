// What the runtime asks the recorder about code when it works out a probe's call path. Only the
// recorder reads symbols and debug information, so only it can name a return address.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

struct CodeQuestion {
  enum Topic : std::uint64_t {
    kReturnAddress,
    kFunction,
    kInlinedCall,            // By a CodeInfo::inlined.
    kSourceOfReturnAddress,  // The answer is a SourceAnswer and the file's name.
  };
  Topic topic = kReturnAddress;
  std::uint64_t subject = 0;
};

// Of a function, of the one that a return address leads to, or of one that is inlined.
struct CodeInfo {
  enum Flag : std::uint16_t {
    kTraced = 1 << 0,       // Its calls have frames.
    kLibraryCall = 1 << 1,  // Of a function id only.
    kHasStandIn = 1 << 2,
    kPlumbing = 1 << 3,  // It acts for its caller, as std::allocator and strdup do.
    kHidden = 1 << 4,    // No path shows it. `function` stands for its whole module.
    kInterpreter = 1 << 5,
    kAllocator = 1 << 6,  // Its module is nothing but an allocator, such as jemalloc.
  };
  std::uint64_t module = 0;     // Its dynamic address; 0 if it is unknown.
  std::uint64_t name_hash = 0;  // Equal for functions that reports show under one name.
  std::uint32_t function = 0;
  std::uint32_t merged_callee = 0;
  // The innermost inlined call around the return address, around the function's merged call, or
  // around this inlined call. 0 if there is none.
  std::uint32_t inlined = 0;
  std::uint16_t flags = 0;

  constexpr bool has(int flag) const { return (flags & flag) != 0; }
};

struct SourceAnswer {
  std::uint64_t module = 0;
  std::uint32_t line = 0;
  std::uint32_t file_size = 0;  // At most kLongestText.
};

}  // namespace mixtrace::protocol
