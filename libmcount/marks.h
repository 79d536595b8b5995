// A *mark* makes one running call return through the runtime, though its function has no hook. A
// look overwrites the call's return address with the address of a stub:
//
//   before   the stack: return to solve
//   after    the stack: return to stub 7        slot 7: return to solve, and the call's Frame
//
// A hook keeps its frame in a register. A mark cannot, since at an arbitrary instruction the unwind
// table cannot be trusted on where the caller's registers are. So there are many stubs, in
// arch/*/runtime/marks.S, and the stub's own address tells which slot is meant.
#pragma once

#include "arch/hook_abi/symbols.h"
#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Each stub has a slot, which stays with a frame until it is released.
struct MarkSlot {
  std::uint64_t return_address;  // The real one. Unwinders read it here.
  Frame* frame;
};
static_assert(sizeof(MarkSlot) == MIXTRACE_MARK_SIZE);
static_assert(offsetof(MarkSlot, frame) == MIXTRACE_MARK_FRAME);

extern "C" constinit MarkSlot mixtrace_mark_slots[MIXTRACE_MARK_COUNT];

inline bool returns_to_mark(std::uint64_t return_address) {
  return return_address >= reinterpret_cast<std::uint64_t>(mixtrace_marks_begin) &&
         return_address < reinterpret_cast<std::uint64_t>(mixtrace_marks_end);
}

inline MarkSlot& slot_of_mark(std::uint64_t return_address) {
  return mixtrace_mark_slots[(return_address -
                              reinterpret_cast<std::uint64_t>(mixtrace_marks_begin)) /
                             MIXTRACE_MARK_SIZE];
}

// The return address that leads to the frame's stub; 0 if all stubs are taken.
std::uint64_t mark_of(Frame& frame);

// Lets any thread take the frame's stub, if it has one. No return address may lead there any more,
// nor may an unwinder be about to read its slot.
void release_mark(Frame& frame);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
