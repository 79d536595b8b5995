#include "libmcount/marks.h"

namespace mixtrace::runtime {
namespace {

// Slots are numbered from 1, and 0 is none. The released ones form a stack, which takes no lock
// since a tick may interrupt anything.
struct alignas(std::uint64_t) Top {
  std::uint32_t slot;
  std::uint32_t changes;  // Tells a slot that has come back from one that never left.
};
constinit std::atomic<Top> released{Top{}};
constinit std::atomic<std::uint32_t> below[MIXTRACE_MARK_COUNT + 1] = {};
constinit std::atomic<std::uint32_t> ever_taken{0};

std::uint32_t take_slot() {
  for (Top top = released; top.slot != 0;) {
    if (released.compare_exchange_weak(top, {below[top.slot], top.changes + 1})) return top.slot;
  }
  if (ever_taken >= MIXTRACE_MARK_COUNT) return 0;
  const std::uint32_t slot = ++ever_taken;
  return slot <= MIXTRACE_MARK_COUNT ? slot : 0;
}

}  // namespace

constinit MarkSlot mixtrace_mark_slots[MIXTRACE_MARK_COUNT] = {};

std::uint64_t mark_of(Frame& frame) {
  if (frame.mark == 0) frame.mark = static_cast<std::uint16_t>(take_slot());
  if (frame.mark == 0) return 0;
  const std::uint64_t index = frame.mark - 1;
  mixtrace_mark_slots[index].frame = &frame;
  return reinterpret_cast<std::uint64_t>(mixtrace_marks_begin) + index * MIXTRACE_MARK_SIZE +
         MIXTRACE_MARK_RETURN;
}

void release_mark(Frame& frame) {
  const std::uint32_t slot = frame.mark;
  if (slot == 0) return;
  frame.mark = 0;
  Top top = released;
  do {
    below[slot] = top.slot;
  } while (!released.compare_exchange_weak(top, {slot, top.changes + 1}));
}

}  // namespace mixtrace::runtime
