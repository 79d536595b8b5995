#include "libmcount/fiber_stacks.h"

#include "libmcount/call_stack.h"

namespace mixtrace::runtime {
namespace {

constexpr int kSlotBits = 16;
constinit std::atomic<Frame*> suspended_calls[1 << kSlotBits] = {};

// A context's stack pointer may differ from that at the entry of swapcontext by a return address.
std::atomic<Frame*>& slot_for(std::uint64_t stack_pointer) {
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15, kStackAlignment = 16;
  return suspended_calls[(stack_pointer + sizeof(void*)) / kStackAlignment * kMixer >>
                         (64 - kSlotBits)];
}

// If the stack is an array in a frame, that frame's own stack pointer may be at its very bottom.
bool holds(const Visit& visit, std::uint64_t address) {
  return address > visit.low + sizeof(void*) && address < visit.high;
}

// A fiber can also be left in ways that no intercept sees.
bool lasts(const Thread& thread, const Visit& visit) {
  return visit.host->stack_pointer() == visit.host_position && is_open(*visit.host, thread.top);
}

// One fiber's stack may lie in another's, so its bounds decide if they are known.
bool is_target(const Visit& visit, const HopTarget& target) {
  return target.high != 0 ? visit.low == target.low && visit.high == target.high
                          : holds(visit, target.stack_pointer);
}

}  // namespace

const Visit* visit_at(const Thread& thread, std::uint64_t address) {
  for (std::uint32_t index = thread.visit_count; index-- > 0;) {
    const Visit& visit = thread.visits[index];
    if (holds(visit, address) && lasts(thread, visit)) return &visit;
  }
  return nullptr;
}

const Frame& host_of_stack(const Thread& thread, std::uint64_t address) {
  const Visit* const visit = visit_at(thread, address);
  return visit != nullptr ? *visit->host : thread.root;
}

std::uint32_t count_lasting_visits(Thread& thread, std::uint64_t from, const HopTarget& target) {
  const Visit* const current = visit_at(thread, from);
  const std::uint32_t count = thread.visit_count =
      current != nullptr ? current - thread.visits + 1 : 0;
  for (std::uint32_t lasting = count; lasting > 0; lasting--) {
    if (is_target(thread.visits[lasting - 1], target)) return lasting;
  }
  if (target.high == 0) return 0;
  // A further fiber nests. Where many pass control on in a circle, the last gives way to the next.
  return count < kMostVisits ? count : count - 1;
}

bool begin_visit(Thread& thread, const HopTarget& target) {
  const std::uint32_t count = thread.visit_count;
  if (target.high == 0 || (count > 0 && is_target(thread.visits[count - 1], target))) return false;
  thread.visits[count] = {thread.top, thread.top->stack_pointer(), target.low, target.high};
  order_for_signals();
  thread.visit_count++;
  return true;
}

void note_suspended_call(std::uint64_t stack_pointer, Frame* call) {
  slot_for(stack_pointer).store(call, std::memory_order_release);
}

// The slot may serve another fiber too, and the frame another call by now.
Frame* take_suspended_call(const HopTarget& target) {
  std::atomic<Frame*>& slot = slot_for(target.stack_pointer);
  Frame* const call = slot.load(std::memory_order_acquire);
  if (call == nullptr || call->guard <= target.stack_pointer || call->guard >= target.high)
    return nullptr;
  slot.store(nullptr, std::memory_order_relaxed);
  return call;
}

}  // namespace mixtrace::runtime
