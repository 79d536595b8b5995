// The fibers that a thread has hopped to by swapcontext or setcontext, and not come back from.
//
// Otherwise only addresses tell which calls are over, and those say nothing across stacks: a
// fiber's stack may even be an array in the frame of an open call.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Where a hop goes.
struct HopTarget {
  std::uint64_t stack_pointer = 0;
  std::uint64_t low = 0, high = 0;  // Its stack, if the context is one of makecontext; else 0.
};

// The innermost one whose stack holds `address`. Null for any other stack.
const Visit* visit_at(const Thread& thread, std::uint64_t address);

// The open call inside which all calls on the stack that holds `address` are; at worst the root.
const Frame& host_of_stack(const Thread& thread, std::uint64_t address);

// Forgets the visits that have ended unseen, given the stack pointer `from` of a hop. Returns
// how many of the others go on after that hop.
std::uint32_t count_lasting_visits(Thread& thread, std::uint64_t from, const HopTarget& target);

// Once those are all that is left. Returns false if the target is no fiber, or one of them.
bool begin_visit(Thread& thread, const HopTarget& target);

// The innermost call of a fiber that is suspended at this stack pointer, for any thread to reopen.
// It may be forgotten, and then the fiber's calls reopen when the first of them returns.
void note_suspended_call(std::uint64_t stack_pointer, Frame* call);
Frame* take_suspended_call(const HopTarget& target);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
