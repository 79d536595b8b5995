#include "libmcount/look.h"

#include <algorithm>
#include <ctime>

#include "libmcount/call_stack.h"
#include "libmcount/entrances.h"
#include "libmcount/event_log.h"
#include "libmcount/fiber_stacks.h"
#include "libmcount/filters.h"
#include "libmcount/frame_chain.h"
#include "libmcount/listeners.h"
#include "libmcount/process.h"
#include "libmcount/saved_contexts.h"

namespace mixtrace::runtime {
namespace {

using protocol::StackEntry;

bool is_checked(const Frame& frame) { return (frame.info.flags & SiteInfo::kChecked) != 0; }

// Logs the stack entries from the outside in. A long run goes out as several samples, of which only
// the last has a weight.
class SampleWriter {
 public:
  // `known` is the innermost call that the previous sample has too, or the root.
  SampleWriter(Thread& thread, Frame& known, Ticks time)
      : thread_(thread), last_(&known), time_(time) {
    buffer_.head.shared = known.entries_outside;
  }

  void add(const Step& step, bool checks_calls) {
    if (step.call != nullptr) {
      while (last_ != step.call) add_next_call(checks_calls);
    }
    while (last_ != thread_.top && precedes(*last_->next, step)) add_next_call(false);
    if (step.address == 0) return;
    add({step.is_interrupted ? StackEntry::Kind::kInstruction : StackEntry::Kind::kReturnAddress,
         step.address});
  }

  // For calls that lie on another stack than the steps.
  void add_calls_up_to(const Frame& call) {
    while (last_ != &call) add_next_call(false);
  }

  void finish(const protocol::SampleHead& weight) {
    while (last_ != thread_.top && last_->next->kind != FrameKind::kReturning) add_next_call(false);
    const std::uint32_t shared = buffer_.head.shared;
    buffer_.head = weight;
    buffer_.head.shared = shared;
    flush();
  }

 private:
  static constexpr std::uint32_t kMostEntries = 45;

  // Of a call that no step returns through.
  static bool precedes(const Frame& call, const Step& step) {
    return call.kind == FrameKind::kReported ||
           (call.kind == FrameKind::kEntryOnly && call.anchor >= step.position);
  }

  void add_next_call(bool checks) {
    last_ = last_->next;
    add({last_->kept ? StackEntry::Kind::kCall : StackEntry::Kind::kFilteredCall,
         last_->info.function});
    last_->entries_outside = buffer_.head.shared + count_;
    if (checks && last_->kind == FrameKind::kReturning) last_->info.flags |= SiteInfo::kChecked;
  }

  void add(StackEntry entry) {
    if (count_ == kMostEntries) flush();
    buffer_.entries[count_++] = entry;
  }

  void flush() {
    log_sample(thread_, time_,
               {0, &buffer_,
                static_cast<std::uint32_t>(sizeof buffer_.head + count_ * sizeof(StackEntry))});
    buffer_.head.shared += count_;
    count_ = 0;
  }

  Thread& thread_;
  Frame* last_;
  const Ticks time_;
  struct {
    protocol::SampleHead head;
    StackEntry entries[kMostEntries];
  } buffer_;
  std::uint32_t count_ = 0;
};

// The calls that return through the step at `index` and have no frame yet, outermost first. The
// walk must have a step outside it.
TailCalls calls_without_frames(const Walk& walk, std::uint32_t index) {
  const Step& step = walk.steps[index];
  TailCalls resting;
  if (step.return_slot == nullptr) return resting;
  // Then the step outside is a call that has a frame, and this code runs in its place.
  const bool is_in_call = returns_to_hook(machine::without_signature(*step.return_slot));
  const TailCalls calls = infer_tail_calls(
      is_in_call ? walk.steps[index + 1].function : step.entered, step.function, step.start);
  const std::uint32_t end = calls.count - (step.call != nullptr ? 1 : 0);
  for (std::uint32_t next = is_in_call ? 1 : 0; next < end; next++) {
    if (is_resting(calls.functions[next]))
      resting.functions[resting.count++] = calls.functions[next];
  }
  return resting;
}

// Whether the walk has met just the thread's open calls, so that a look would change none of them.
bool agrees_with_frames(const Walk& walk, const Thread& thread) {
  const auto native = [&](const Frame* call) {
    while (call != &thread.root && call->kind == FrameKind::kReported) call = call->parent;
    return call;
  };
  const Frame* expected = native(thread.top);
  for (std::uint32_t index = 0; index < walk.steps.size(); index++) {
    if (const Frame* const call = walk.steps[index].call; call != nullptr) {
      if (call != expected) return false;
      expected = native(call->parent);
    }
    if (index + 1 < walk.steps.size() && calls_without_frames(walk, index).count > 0) return false;
  }
  return walk.end == Walk::End::kCheckedCall ||
         (walk.end == Walk::End::kOutermostFrame && expected == &thread.root);
}

class Look {
 public:
  Look(Thread& thread, Walk walk, Moment now) : thread_(thread), walk_(walk), now_(now) {}

  void take(SampleTimes sample) {
    if (hooks_rest()) date_dozing_calls(thread_, window_for(walk_.in_handler), now_.time);
    match_calls();
    close_returned_calls();
    outside_ = &call_outside_steps();
    const bool may_mark = !walk_.meets_unwinder && trusted_ > 0;
    if (hooks_rest() && may_mark) {
      mark_calls();
      release_idle_marks();
      thread_.latest_context.has_unmarked_calls = false;
    }
    if (has_left_calls_unmarked_ || may_have_missed_slow_call())
      thread_.ring->blind_ticks.fetch_add(1, std::memory_order_relaxed);
    thread_.was_last_look_lost = trusted_ == 0;
    if (may_mark) start_looking(thread_, now_);
    thread_.is_look_due = hooks_rest() && walk_.meets_unwinder;
    log(is_tracing() ? sample.weight : protocol::SampleHead{}, sample.date);
  }

 private:
  // Each slow call meets two looks, so one alone that gets lost does no harm. Nor do several within
  // less than the time filter, as when page faults hit the C library's start and exit code, which
  // has no unwind tables.
  bool may_have_missed_slow_call() const {
    return hooks_rest() && trusted_ == 0 && thread_.was_last_look_lost &&
           now_.time - window_for(walk_.in_handler).earliest >= process.settings.min_duration;
  }

  // Makes the thread's open calls agree with those that the walk has met, as an exit would, and
  // settles how many steps can be relied on. Wrong tables seldom lead a walk to a known frame.
  void match_calls() {
    const Frame* inner = nullptr;
    for (std::uint32_t index = 0; index < walk_.steps.size(); index++) {
      Frame* const call = walk_.steps[index].call;
      if (call == nullptr) continue;
      if (inner != nullptr ? !is_open(*call, inner->parent) : !make_innermost(*call)) {
        walk_.steps = walk_.steps.first(index);
        walk_.end = Walk::End::kLost;
        break;
      }
      inner = outermost_ = call;
      trusted_ = index + 1;
    }
    if (walk_.end == Walk::End::kOutermostFrame) trusted_ = walk_.steps.size();
    if (outermost_ == nullptr && trusted_ > 0 && follows_hops())
      follow_hop_to_stack(thread_, walk_.steps.back().position);
  }

  // While no hook rests, that can be left to the next event. An unwinder that is about to land
  // seems to have been called by the handler, with no calls in between.
  bool follows_hops() const { return hooks_rest() && !walk_.meets_unwinder; }

  bool make_innermost(Frame& call) {
    return follows_hops() ? follow_hop_to_call(thread_, call) : is_open(call, thread_.top);
  }

  // A call whose return goes unseen is over if the walk has passed its place without meeting it.
  void close_returned_calls() {
    const std::span<const Step> steps = walk_.steps.first(trusted_);
    const auto is_on_stack = [&](const Step& step) {
      return step.position == thread_.top->anchor &&
             (step.return_slot == nullptr ||
              machine::without_signature(*step.return_slot) == thread_.top->return_address);
    };
    while (thread_.top->kind == FrameKind::kEntryOnly && !steps.empty() &&
           thread_.top->anchor <= steps.back().position &&
           thread_.top != &host_of_stack(thread_, steps.back().position) &&
           std::none_of(steps.begin(), steps.end(), is_on_stack)) {
      end_unseen_call(thread_, now_.time);
    }
  }

  // The innermost open call that is outside all the steps.
  Frame& call_outside_steps() const {
    if (walk_.end == Walk::End::kCheckedCall) return *outermost_;
    Frame* call = outermost_ != nullptr ? outermost_->parent : thread_.top;
    while (call != &thread_.root && call->kind != FrameKind::kReturning) call = call->parent;
    return *call;
  }

  // Time in which the thread neither ran nor waited was taken from it by the scheduler. That may
  // have happened anywhere, so it is not held against calls that are found afterwards.
  StartWindow window_for(std::uint32_t index) const {
    const Ticks ran = nanos_to_ticks(now_.cpu_nanos - thread_.cpu_at_last_look);
    const Ticks waited = index < walk_.in_handler ? 0 : thread_.waited;
    const Ticks earliest = now_.time - std::min(ran + waited, now_.time - thread_.last_look);
    // A wait that lasts beyond the time for the next look ends in one, so it came last.
    const Ticks latest =
        std::min(now_.time, earliest + ran + std::min(waited, thread_.waited_earlier));
    return {earliest, latest};
  }

  // From the outside in. The outermost step that can be relied on has an unknown caller.
  void mark_calls() {
    Frame* caller = walk_.steps[trusted_ - 1].call != nullptr ? outermost_ : outside_;
    for (std::uint32_t index = trusted_ - 1; index-- > 0;) {
      Step& step = walk_.steps[index];
      Frame* const outer = caller;
      const TailCalls calls = calls_without_frames(walk_, index);
      for (const std::uint32_t function : std::span(calls.functions, calls.count))
        caller = &mark(*caller, function, index);
      if (step.call != nullptr) caller = step.call;
      if (caller != outer) step.call = caller;
    }
  }

  // Short calls end in the hooks' fast path, which leaves each frame its stub.
  void release_idle_marks() {
    for (Frame* idle = thread_.top->next; idle != nullptr; idle = idle->next) release_mark(*idle);
  }

  // Returns the new frame, or `caller` if the call is not to be traced.
  Frame& mark(Frame& caller, std::uint32_t function, std::uint32_t index) {
    const Step& step = walk_.steps[index];
    Frame* parent = &caller;
    while (parent != thread_.top && parent->next->kind != FrameKind::kReturning &&
           parent->next->place > step.position) {
      parent = parent->next;
    }
    Frame* const spare = spare_frame(thread_);
    std::uint64_t stub = spare != nullptr ? mark_of(*spare) : 0;
    if (stub != 0 && step.is_return_signed)
      stub = machine::signed_like(stub, *step.return_slot, step.position + sizeof stub,
                                  step.uses_second_key);
    if (stub == 0) {
      has_left_calls_unmarked_ = true;
      return caller;
    }
    const std::uint64_t return_address = machine::without_signature(*step.return_slot);
    Frame* const frame = insert_call(thread_, *parent,
                                     {.info = {.function = function},
                                      .kind = FrameKind::kReturning,
                                      .stack_pointer = step.position,
                                      .return_address = return_address,
                                      .anchor = step.callers_anchor},
                                     window_for(index));
    if (frame == nullptr) return caller;
    save_if_due(thread_, *frame);
    slot_of_mark(machine::without_signature(stub)).return_address = return_address;
    *step.return_slot = stub;
    if (step.return_copy != nullptr) *step.return_copy = stub;
    return *frame;
  }

  void log(protocol::SampleHead weight, Ticks date) {
    Frame* known = outside_;
    while (known != &thread_.root && !is_checked(*known)) known = known->parent;
    // What is written now replaces all that the previous sample had inside `known`.
    for (Frame* call = thread_.top; call != known; call = call->parent)
      call->info.flags &= ~SiteInfo::kChecked;
    SampleWriter writer(thread_, *known, date);
    writer.add_calls_up_to(*outside_);
    for (std::uint32_t index = walk_.steps.size(); index-- > 0;)
      writer.add(walk_.steps[index], !walk_.meets_unwinder && index < trusted_);
    if (has_interrupted_bridge()) weight.cpu_nanos = weight.system_nanos;
    if (weight.cpu_nanos != 0) tell_listeners(&Listener::line_wanted, thread_, weight.python_line);
    writer.finish(weight);
  }

  // Most of a Python hook runs without holding the thread. That time too is the tracer's own.
  bool has_interrupted_bridge() const {
    return is_interpreted(*thread_.top) && !walk_.steps.empty() &&
           walk_.steps.front().is_interrupted && walk_.steps.front().address == 0;
  }

  Thread& thread_;
  Walk walk_;
  const Moment now_;
  std::uint32_t trusted_ = 0;
  bool has_left_calls_unmarked_ = false;
  Frame* outside_ = nullptr;
  Frame* outermost_ = nullptr;  // Of the open calls that the walk has met.
};

}  // namespace

Moment Moment::now() { return {read_clock(), read_nanos(CLOCK_THREAD_CPUTIME_ID)}; }

void start_looking(Thread& thread, Moment now) {
  thread.last_look = now.time;
  thread.cpu_at_last_look = now.cpu_nanos;
  thread.waited = thread.waited_earlier = 0;
}

bool look(Thread& thread, const WalkStart& start, Moment now, SampleTimes sample) {
  const Walk walk = walk_stack(thread, start);
  if (walk.end == Walk::End::kInsideHook) return false;
  Look(thread, walk, now).take(sample);
  return true;
}

namespace {

void look_from_runtime(Thread& thread, Frame* returning, protocol::SampleHead weight) {
  if (thread.is_vfork_child) return;  // Its stack is the parent's.
  thread.is_look_due = false;
  const BlockedSignals blocked;
  machine::StackRegisters registers = machine::own_stack_registers();
  const Moment now = Moment::now();
  look(thread, {.registers = &registers, .is_in_runtime = true, .returning = returning}, now,
       {.weight = weight, .date = now.time});
  order_for_signals();  // The walk starts in this frame, so the call must not become a jump.
}

}  // namespace

void find_resting_calls(Thread& thread, Frame* returning) {
  if (hooks_rest()) look_from_runtime(thread, returning, {});
}

void complete_call_path(Thread& thread) {
  note_use_of_call_path();
  if (!hooks_rest()) return;
  machine::StackRegisters registers = machine::own_stack_registers();
  const Walk walk = walk_stack(thread, {.registers = &registers, .is_in_runtime = true});
  if (!agrees_with_frames(walk, thread)) look_from_runtime(thread, nullptr, {});
  order_for_signals();
}

void sample_callers(Thread& thread) {
  constexpr std::uint64_t kLeastStoredNanos = 1000;
  look_from_runtime(thread, nullptr, {.cpu_nanos = kLeastStoredNanos});
}

}  // namespace mixtrace::runtime
