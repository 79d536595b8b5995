// A *mark* makes one running call return through the runtime, though its function has no hook: its
// return address is pointed at a stub. Nothing else changes, since at an arbitrary instruction the
// unwind table cannot be trusted on where a register is.
#pragma once

#include "arch/hook_symbols.h"
#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Each stub has a slot, and each slot belongs to one frame for good.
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
inline std::uint64_t mark_of(Frame& frame) {
  static constinit std::atomic<std::uint32_t> taken{0};
  if (frame.mark == 0 && taken.load(std::memory_order_relaxed) < MIXTRACE_MARK_COUNT) {
    const std::uint32_t index = taken++;
    if (index >= MIXTRACE_MARK_COUNT) return 0;
    mixtrace_mark_slots[index].frame = &frame;
    frame.mark = index * MIXTRACE_MARK_SIZE + MIXTRACE_MARK_RETURN;
  }
  return frame.mark != 0 ? reinterpret_cast<std::uint64_t>(mixtrace_marks_begin) + frame.mark : 0;
}

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
