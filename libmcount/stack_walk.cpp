#include "libmcount/stack_walk.h"

#include <algorithm>

#include "libmcount/call_stack.h"
#include "libmcount/entrances.h"
#include "libmcount/modules.h"
#include "libmcount/process.h"
#include "libmcount/safe_read.h"
#include "libmcount/unwind_rules.h"

namespace mixtrace::runtime {
namespace {

using Place = SavedRegister::Place;

constexpr int kCacheBits = 11;

// All that a walk needs to know of one address.
struct Code {
  std::uint64_t key;
  UnwindInfo unwind;
  std::uint32_t function, called;
  std::uint32_t generation;  // Of the list of modules.
  bool is_signal_return, is_unwinder;
};

}  // namespace

struct WalkMemory {
  // Ticks fall on ever new instructions, which must not push out the callers that recur.
  Code callers[1 << kCacheBits], interrupted[1 << kCacheBits];
  Step steps[];
};

namespace {

// The limit bounds the cost of a tick. A stack also has frames that are no traced calls.
std::uint32_t most_steps() { return std::max(4 * process.settings.ring.max_stack, 4096U); }

bool is_between(std::uint64_t address, const char* begin, const char* end) {
  return address >= reinterpret_cast<std::uint64_t>(begin) &&
         address < reinterpret_cast<std::uint64_t>(end);
}

// The part of the thread's own stack that is known to be there, and so stays while the thread
// lives. A fiber's stack may be freed at any time.
struct OwnStack {
  std::uint64_t top = 0, bottom = 0;
  bool has_met_guard = false;

  bool reaches(std::uint64_t page) {
    constexpr std::uint64_t kLongestStep = 1 << 20;
    while (!has_met_guard && page < bottom && bottom - page <= kLongestStep) {
      has_met_guard = !is_page_readable(bottom - page_size);
      if (!has_met_guard) bottom -= page_size;
    }
    return page >= bottom && page < top;
  }
};
constinit thread_local OwnStack own_stack;

// The linker's stubs often have no table, nor a frame.
constexpr UnwindRule frameless_rule() {
  UnwindRule rule{.frame_base = machine::kStackPointerNumber,
                  .is_known = true,
                  .frame_offset = machine::kCallPushes};
  if (machine::kCallPushes != 0)
    rule.return_address = {Place::kAtFrameAddress, 0, -static_cast<int>(machine::kCallPushes)};
  return rule;
}

[[gnu::noinline]] void learn_code(std::uint64_t address, bool is_interrupted, Code& code) {
  const std::uint64_t instruction = is_interrupted ? address : address - 1;
  const AppliedPlan* const plan = plan_holding(instruction);
  code.unwind = unwind_info_at(instruction);
  const std::uint64_t start = code.unwind.function;
  const bool is_hookable = plan != nullptr && process.settings.ticks.may_rest;
  code.function = is_hookable && start != 0 ? function_starting_at(start) : 0;
  code.called = is_hookable && !is_interrupted && start != 0 ? function_called_before(address) : 0;
  code.is_unwinder = plan != nullptr && start != 0 && plan->starts_unwinder(start);
  const bool is_code =
      start != 0 || (is_page_readable(address) && is_page_readable(address + machine::kCodeWindow));
  code.is_signal_return = is_code && machine::is_signal_return(address);
  if (start != 0 || !is_code) return;
  if (is_interrupted) {
    constexpr std::uint64_t kStubSize = 16;
    if (machine::slot_of_stub(address) != 0 || machine::slot_of_stub(address & -kStubSize) != 0)
      code.unwind.rule = frameless_rule();
  } else if (unwind_info_at(address).function == address) {
    // makecontext makes a fiber's first function return to the start of another.
    code.unwind.rule = {.is_known = true, .return_address = {Place::kNowhere}};
  }
}

class Walker {
 public:
  Walker(Thread& thread, const WalkStart& start) : thread_(thread), memory_(*thread.walk_memory) {
    if (start.interrupted != nullptr) {
      continue_in(*start.interrupted);
    } else {
      now_ = *start.registers;
      link_ = &start.registers->link;
    }
    readable_begin_ = readable_end_ = now_.stack_pointer & ~(page_size - 1);
    if (own_stack.reaches(readable_begin_)) readable_end_ = own_stack.top;
  }

  Walk walk(const WalkStart& start) {
    if (start.is_in_runtime && !leave_runtime(start.returning)) return {};
    for (const std::uint32_t most = most_steps(); count_ + 1 < most && take_step();) {
    }
    walk_.steps = {memory_.steps, count_};
    return walk_;
  }

 private:
  bool end(Walk::End how) {
    walk_.end = how;
    return false;
  }

  void continue_in(ucontext_t& context) {
    context_ = &context;
    now_ = {machine::program_counter(context),
            *machine::register_in(context, machine::kStackPointerNumber),
            *machine::register_in(context, machine::kFramePointerNumber),
            *machine::register_in(context, machine::kAnchorNumber)};
    link_ = machine::register_in(context, machine::kLinkNumber);
    if (plan_holding(now_.program_counter) != nullptr) return;
    if (const Displacement moved(now_.program_counter); moved) {
      now_.program_counter = moved.original();
      was_moved_ = true;
    } else {
      is_in_stub_ = moved.is_in_arena();
    }
  }

  const Code& code_here() {
    const std::uint64_t key = now_.program_counter;
    Code* const cache = context_ != nullptr ? memory_.interrupted : memory_.callers;
    Code& code = cache[key * 0x9e3779b97f4a7c15 >> (64 - kCacheBits)];
    if (code.key != key || code.generation != generation_) {
      code.key = 0;  // A signal handler may leave this walk by a jump.
      order_for_signals();
      learn_code(now_.program_counter, context_ != nullptr, code);
      code.generation = generation_;
      order_for_signals();
      code.key = key;
    }
    return code;
  }

  // Null unless it can be read. Stacks are walked upwards, so one run of pages is remembered.
  std::uint64_t* word_at(std::uint64_t address) {
    if (address % sizeof address != 0) return nullptr;
    if (address < readable_begin_ || address >= readable_end_) {
      if (!is_page_readable(address)) return nullptr;
      const std::uint64_t page = address & ~(page_size - 1);
      if (page != readable_end_) readable_begin_ = page;
      readable_end_ = page + page_size;
    }
    return reinterpret_cast<std::uint64_t*>(address);
  }

  std::uint64_t* register_numbered(int number) {
    if (number == machine::kStackPointerNumber) return &now_.stack_pointer;
    if (number == machine::kFramePointerNumber) return &now_.frame_pointer;
    if (number == machine::kAnchorNumber) return &now_.anchor;
    return context_ != nullptr ? machine::register_in(*context_, number) : nullptr;
  }

  // Null if it cannot be found.
  std::uint64_t* find(SavedRegister saved, std::uint64_t frame, std::uint64_t* unchanged) {
    if (saved.place == Place::kUnchanged) return unchanged;
    if (saved.place == Place::kAtFrameAddress) return word_at(frame + saved.offset);
    std::uint64_t* const base = register_numbered(saved.base);
    if (saved.place == Place::kInRegister) return base;
    return saved.place == Place::kAtRegister && base != nullptr ? word_at(*base + saved.offset)
                                                                : nullptr;
  }

  bool go_to_caller(const UnwindRule& rule, Step& step) {
    const std::uint64_t* base = rule.is_known ? register_numbered(rule.frame_base) : nullptr;
    if (base == nullptr) return false;
    std::uint64_t frame = *base + rule.frame_offset;
    if (rule.is_frame_address_loaded) {
      base = word_at(frame);
      frame = base != nullptr ? *base : 0;
    }
    if (frame < now_.stack_pointer + machine::kCallPushes) return false;
    std::uint64_t* const slot = find(rule.return_address, frame, link_);
    const std::uint64_t* const frame_pointer = find(rule.frame_pointer, frame, &now_.frame_pointer);
    const std::uint64_t* const anchor = find(rule.anchor, frame, &now_.anchor);
    if (slot == nullptr) return false;
    now_ = {machine::without_signature(*slot), frame, frame_pointer != nullptr ? *frame_pointer : 0,
            anchor != nullptr ? *anchor : 0};
    step.position = frame - sizeof frame;
    step.callers_anchor = now_.anchor;
    step.is_return_signed = rule.is_return_signed;
    step.uses_second_key = rule.uses_second_key;
    // vfork holds its return address in an ordinary register, which is not ours to change.
    step.return_slot = rule.return_address.place != Place::kInRegister ? slot : nullptr;
    // An epilogue may have loaded the link register while the table still names the slot.
    if (link_ != nullptr && *link_ == *slot) step.return_copy = link_;
    context_ = nullptr;
    link_ = nullptr;
    return true;
  }

  // Goes out of the hook or the stand-in from which the walk was started.
  bool leave_runtime(Frame* returning) {
    Step hook;
    link_ = nullptr;
    while (is_runtime_code(now_.program_counter) && call_returning_here() == nullptr) {
      hook = {};
      if (!go_to_caller(code_here().unwind.rule, hook)) return false;
    }
    if (returning == nullptr || hook.position != returning->stack_pointer()) return true;
    hook.call = returning;
    hook.function = returning->info.function;
    memory_.steps[count_++] = hook;
    return true;
  }

  Frame* call_returning_here() {
    if (context_ != nullptr || !returns_to_hook(now_.program_counter)) return nullptr;
    if (returns_to_mark(now_.program_counter)) return slot_of_mark(now_.program_counter).frame;
    // The hook also calls the runtime's own functions, with its return address on the stack.
    if (code_here().unwind.rule.return_address.place != Place::kAtRegister) return nullptr;
    return reinterpret_cast<Frame*>(now_.anchor);
  }

  bool pass_call(Frame& call) {
    const bool is_ours = is_open(call, innermost_unmet_);
    if (is_ours) innermost_unmet_ = call.parent;
    const auto address = reinterpret_cast<std::uint64_t>(&call);
    if ((!is_ours && !(is_page_readable(address) && is_page_readable(address + sizeof call - 8))) ||
        call.guard + sizeof address != now_.stack_pointer) {
      return end(Walk::End::kLost);
    }
    Step& step = memory_.steps[count_++] = {.call = &call,
                                            .position = call.guard,
                                            .callers_anchor = call.anchor,
                                            .function = call.info.function};
    if (is_ours && (call.info.flags & SiteInfo::kChecked) != 0) return end(Walk::End::kCheckedCall);
    const bool is_marked = returns_to_mark(now_.program_counter);
    step.return_slot = &call.return_address;
    step.return_copy = is_marked ? &slot_of_mark(now_.program_counter).return_address : nullptr;
    now_.program_counter = call.return_address;
    now_.anchor = call.anchor;
    return true;
  }

  bool take_step() {
    const std::uint64_t address = now_.program_counter;
    if (address == 0) return end(Walk::End::kOutermostFrame);
    if (Frame* const call = call_returning_here()) return pass_call(*call);
    if (is_in_stub_ || returns_to_hook(address) ||
        is_between(address, mixtrace_waits_begin, mixtrace_waits_end)) {
      return end(Walk::End::kInsideHook);
    }
    const Code& code = code_here();
    if (code.is_signal_return) {
      const std::uint64_t place = now_.stack_pointer + machine::kSignalContextOffset;
      constexpr std::uint64_t kPastRegisters = 512;
      if (word_at(place) == nullptr || word_at(place + kPastRegisters) == nullptr) return false;
      if (walk_.in_handler == 0) walk_.in_handler = count_;
      continue_in(*reinterpret_cast<ucontext_t*>(place));
      return true;
    }
    walk_.meets_unwinder |= code.is_unwinder;
    if (count_ > 0) memory_.steps[count_ - 1].entered = code.called;
    Step& step = memory_.steps[count_++] = {.address = is_runtime_code(address) ? 0 : address,
                                            .start = code.unwind.function,
                                            .position = now_.stack_pointer,
                                            .function = code.function,
                                            .is_interrupted = context_ != nullptr};
    if (code.unwind.rule.is_known && code.unwind.rule.return_address.place == Place::kNowhere)
      return end(Walk::End::kOutermostFrame);
    // What was moved and has no table is a PLT stub's, or a function's first instruction.
    const bool is_frameless = was_moved_ && context_ != nullptr && code.unwind.function == 0;
    return go_to_caller(is_frameless ? frameless_rule() : code.unwind.rule, step);
  }

  Thread& thread_;
  WalkMemory& memory_;
  const std::uint32_t generation_ = module_generation();
  machine::StackRegisters now_{};
  ucontext_t* context_ = nullptr;  // Of the frame at hand, if a signal interrupted it.
  std::uint64_t* link_ = nullptr;  // Its link register, where there is one and its value is known.
  bool is_in_stub_ = false, was_moved_ = false;
  const Frame* innermost_unmet_ = thread_.top;
  std::uint64_t readable_begin_ = 0, readable_end_ = 0;
  std::uint32_t count_ = 0;
  Walk walk_;
};

}  // namespace

void note_top_of_stack(std::uint64_t address) {
  own_stack.bottom = address & ~(page_size - 1);
  own_stack.top = own_stack.bottom + page_size;
}

Walk walk_stack(Thread& thread, const WalkStart& start) {
  if (thread.walk_memory == nullptr) {
    thread.walk_memory =
        static_cast<WalkMemory*>(map_private(sizeof(WalkMemory) + most_steps() * sizeof(Step)));
  }
  return thread.walk_memory != nullptr ? Walker(thread, start).walk(start) : Walk{};
}

}  // namespace mixtrace::runtime
