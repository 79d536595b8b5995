#include "libmcount/entrances.h"

#include <algorithm>

#include "libmcount/modules.h"
#include "libmcount/safe_read.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

using protocol::Entrance;

const std::uint32_t* by_offset(const AppliedPlan& plan) {
  return reinterpret_cast<const std::uint32_t*>(plan.entrances.data() + plan.entrances.size());
}

std::span<const protocol::TailCall> tails_of(const AppliedPlan& plan, const Entrance& entrance) {
  const auto* const all =
      reinterpret_cast<const protocol::TailCall*>(by_offset(plan) + plan.entrances.size());
  return {all + entrance.first_tail, entrance.tail_count};
}

const Entrance* entrance_at(std::uint64_t address) {
  const AppliedPlan* const plan = plan_holding(address);
  if (plan == nullptr) return nullptr;
  const std::uint32_t* const end = by_offset(*plan) + plan->entrances.size();
  const std::uint64_t offset = address - plan->begin;
  const std::uint32_t* const found = std::partition_point(
      by_offset(*plan), end,
      [&](std::uint32_t index) { return plan->entrances[index].offset < offset; });
  return found != end && plan->entrances[*found].offset == offset ? &plan->entrances[*found]
                                                                  : nullptr;
}

std::uint32_t function_entered_at(std::uint64_t address) {
  const Entrance* const entrance = entrance_at(address);
  return entrance != nullptr ? entrance->function : 0;
}

// Whether the far end of a window of code can be read, given that its near end can.
bool is_window_readable(std::uint64_t far, std::uint64_t near) {
  return (far ^ near) < page_size || is_page_readable(far);
}

// What is taken for a slot may be any address, if the bytes only looked like a branch.
std::uint64_t target_in(std::uint64_t slot) {
  return slot % sizeof slot == 0 && plan_holding(slot) != nullptr && is_page_readable(slot)
             ? *reinterpret_cast<const std::uint64_t*>(slot)
             : 0;
}

class TailSearch {
 public:
  TailSearch(std::uint32_t running, std::uint64_t running_start)
      : running_(running), running_start_(running_start) {}

  // Depth first. Leaves the way in `found`, up to but without the running code itself.
  bool reaches_running_code(std::uint32_t function, TailCalls& found) {
    if (function == 0 || found.count + 1 == TailCalls::kMost || --visits_left_ < 0) return false;
    if (function == running_) return true;
    found.functions[found.count++] = function;
    const auto [plan, all] = entrances_of(function);
    for (const Entrance& entrance : all.first(all.empty() ? 0 : 1)) {
      if (entrance.slot_offset != 0 &&
          leads_there(target_in(plan->begin + entrance.slot_offset), found))
        return true;
      for (const protocol::TailCall tail : tails_of(*plan, entrance)) {
        const std::uint64_t place = plan->begin + tail.offset;
        if (leads_there(tail.is_slot ? target_in(place) : place, found)) return true;
      }
    }
    found.count--;
    return false;
  }

 private:
  bool leads_there(std::uint64_t address, TailCalls& found) {
    return address != 0 &&
           (address == running_start_ || reaches_running_code(function_entered_at(address), found));
  }

  const std::uint32_t running_;
  const std::uint64_t running_start_;
  int visits_left_ = 64;
};

// 0 unless the function can end in exactly one other.
std::uint32_t only_tail_call_of(std::uint32_t function) {
  const auto [plan, all] = entrances_of(function);
  if (all.empty() || all.front().tail_count != 1) return 0;
  const protocol::TailCall tail = tails_of(*plan, all.front()).front();
  const std::uint64_t place = plan->begin + tail.offset;
  return function_entered_at(tail.is_slot ? target_in(place) : place);
}

}  // namespace

Entrances entrances_of(std::uint32_t function) {
  for (std::uint32_t index = 0; const AppliedPlan* plan = plan_number(index); index++) {
    const std::span<const Entrance> all = plan->entrances;
    if (function < plan->first_function || function > plan->last_function) continue;
    const auto first = std::partition_point(
        all.begin(), all.end(), [&](const Entrance& other) { return other.function < function; });
    const auto last = std::partition_point(
        first, all.end(), [&](const Entrance& other) { return other.function == function; });
    if (first != last) return {plan, {first, last}};
  }
  return {};
}

std::uint32_t function_starting_at(std::uint64_t address) {
  const Entrance* const entrance = entrance_at(address);
  // The unwind entry of a whole PLT starts at its first stub.
  return entrance != nullptr && entrance->kind < Entrance::Kind::kLibraryCall ? entrance->function
                                                                              : 0;
}

std::uint32_t function_called_before(std::uint64_t return_address) {
  const Entrance* const branch = entrance_at(return_address - 1);
  if (branch != nullptr && branch->kind >= Entrance::Kind::kLibraryCall) {
    if (branch->function != 0) return branch->function;
    return function_entered_at(
        target_in(plan_holding(return_address - 1)->begin + branch->slot_offset));
  }
  if (!is_window_readable(return_address - machine::kCodeWindow, return_address - 1)) return 0;
  machine::CallTarget target = machine::target_of_call_before(return_address);
  if (const std::uint32_t function = function_entered_at(target.address)) return function;
  if (plan_holding(target.address) != nullptr && is_page_readable(target.address) &&
      is_window_readable(target.address + machine::kCodeWindow, target.address)) {
    target.slot = machine::slot_of_stub(target.address);
  }
  return function_entered_at(target_in(target.slot));
}

TailCalls infer_tail_calls(std::uint32_t entered, std::uint32_t running,
                           std::uint64_t running_start) {
  TailCalls found;
  if (entered != 0 && !TailSearch(running, running_start).reaches_running_code(entered, found)) {
    // The way leads through code that we know nothing of, as when operator delete jumps to free.
    found.functions[found.count++] = entered;
    const bool has_left_module = plan_holding(running_start) != entrances_of(entered).plan;
    while (has_left_module && found.count + 1 < TailCalls::kMost) {
      const std::uint32_t next = only_tail_call_of(found.functions[found.count - 1]);
      if (next == 0 || next == entered || next == running) break;
      found.functions[found.count++] = next;
    }
  }
  if (running != 0) found.functions[found.count++] = running;
  return found;
}

}  // namespace mixtrace::runtime
