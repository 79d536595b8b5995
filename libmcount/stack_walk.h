// Walks the calling thread's stack outwards, by the modules' unwind tables, and lists what it
// meets. It changes neither the stack nor any call; look.h acts on the result.
//
// A hooked call shows as two steps: the function's own frame on the stack, and then the place where
// it returns through the hook, which leads to its Frame. A resting call has only the first.
//
//   steps, innermost first:   relax   solve   (solve's Frame)   main   (main's Frame)
//
// The walk stops at the first Frame that an earlier look has *checked*: nothing outside an open
// call can have changed since. So a tick's cost follows the new part of the stack, and not its
// depth. Wrong unwind tables can end a walk early, but cannot make it fault.
#pragma once

#include <span>

#include "libmcount/state.h"
#include "runtime/stack.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Either the frame of some function on the stack, or the place where a hooked or marked call
// returns through the runtime. The steps that share a `position` share one real return address.
struct Step {
  Frame* call = nullptr;                 // Null for a function's frame.
  std::uint64_t address = 0;             // In that function; 0 in the runtime's own code.
  std::uint64_t start = 0;               // Of the function, or of its cold part.
  std::uint64_t position = 0;            // As Frame::guard.
  std::uint64_t* return_slot = nullptr;  // Null in the last step of a walk.
  std::uint64_t* return_copy = nullptr;  // A register that holds the same, if any.
  std::uint64_t callers_anchor = 0;
  std::uint32_t function = 0;   // If it has been hooked.
  std::uint32_t entered = 0;    // The hooked function that its caller called, if that is known.
  bool is_interrupted = false;  // `address` is an instruction, and no return address.
  bool is_return_signed = false, uses_second_key = false;
};

struct Walk {
  enum class End : std::uint8_t {
    kCheckedCall,
    kOutermostFrame,
    kLost,        // The tables give out, or the stack is too deep.
    kInsideHook,  // The thread's calls and its stack do not agree for the moment.
  };

  std::span<Step> steps;  // Innermost first.
  End end = End::kLost;
  std::uint32_t in_handler = 0;  // How many of them are inside the innermost signal handler.
  bool meets_unwinder = false;
};

// Exactly one of the first two is set.
struct WalkStart {
  ucontext_t* interrupted = nullptr;
  machine::StackRegisters* registers = nullptr;
  // The registers are the runtime's own. The walk then begins at the program's innermost frame.
  bool is_in_runtime = false;
  Frame* returning = nullptr;  // A call that has come back to the runtime, and is still open.
};

// Of the calling thread, as it starts. Its walks then need not ask the kernel about those pages.
void note_top_of_stack(std::uint64_t address);

// The result is valid until the thread's next walk.
Walk walk_stack(Thread& thread, const WalkStart& start);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
