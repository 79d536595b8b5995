#include "libmcount/call_stack.h"

#include <algorithm>
#include <utility>

#include "libmcount/capture.h"
#include "libmcount/cost_sampling.h"
#include "libmcount/event_log.h"
#include "libmcount/filters.h"
#include "libmcount/frame_chain.h"
#include "libmcount/look.h"
#include "libmcount/off_cpu.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"
#include "runtime/stack.h"

namespace mixtrace::runtime {
namespace {

using protocol::Admission;

// This close above the stack pointer, memory is still the same stack and safe to read.
constexpr std::uint64_t kSameStackDistance = 8192;
// A handler on another stack is further away than this, so nearer calls need no system call.
constexpr std::uint64_t kSmallestSignalFrame = 1024;

bool is_logged(Admission admission) { return admission >= Admission::kWhileOff; }

// Logs the entry of the spare frame, and opens it.
void push(Thread& thread, Frame& frame, RecordKind kind, Admission admission,
          const protocol::FilterState& inner) {
  frame.kept = is_logged(admission);
  frame.outer_filter = thread.filter;
  frame.restores_filter = true;
  if (admission == Admission::kWhileOff) kind = RecordKind::kUnrecordedEntry;
  kind = protocol::with_merged(kind, frame.info.merged);
  if (frame.kept) log_entry(thread, kind, frame.info.function, read_clock());
  order_for_signals();
  thread.top = &frame;
  order_for_signals();
  thread.filter = inner;
}

// How to log the exit of the innermost call. It must be asked while that is still open.
struct Exit {
  RecordKind kind;
  Ticks required;
};

Exit judge_exit(const Thread& thread, RecordKind kind) {
  if (!thread.top->kept) return {kind, 0};
  const bool holds = thread.min_duration != 0;
  if (is_tracing()) return {kind, holds ? required_ticks(thread) : 0};
  if (!holds) return {RecordKind::kUnrecordedExit, 0};
  // A call with neither end in view only stays as the caller of one that has.
  const bool unseen = protocol::plain(thread.held[-1].kind) == RecordKind::kUnrecordedEntry;
  return {RecordKind::kUnrecordedExit,
          unseen ? protocol::kNeverLongEnough : required_ticks(thread)};
}

void restore_filter(Thread& thread, const Frame& frame) {
  if (frame.restores_filter) thread.filter = frame.outer_filter;
  order_for_signals();
}

// Closes the innermost call, whose frame nothing needs any more.
void pop(Thread& thread, RecordKind kind, Ticks time) {
  Frame& frame = *thread.top;
  const bool kept = frame.kept;
  const Exit exit = judge_exit(thread, kind);
  restore_filter(thread, frame);
  thread.top = frame.parent;
  order_for_signals();
  if (frame.is_saved) {
    retire_spare(thread);
  } else {
    reset_frame(frame);
  }
  if (kept) log_exit(thread, exit.kind, time, exit.required);
}

// The same, for an exit that is seen as it happens.
void pop_returned(Thread& thread, const machine::EntryRegisters* registers,
                  const Bytes* result = nullptr) {
  Frame& frame = *thread.top;
  const bool is_on_trial = (frame.info.flags & SiteInfo::kOnTrial) != 0;
  Ticks now = frame.kept || is_on_trial ? read_clock() : 0;
  if (is_on_trial) end_trial(frame, now - frame.trial_start);
  if (hooks_rest() && frame.kept && may_lack_resting_callers(thread, now, required_ticks(thread))) {
    find_resting_calls(thread, frame.kind != FrameKind::kReported ? &frame : nullptr);
    if (thread.top != &frame) return;  // It was on another stack, and has been closed.
  }
  if (now >= thread.off_cpu.next_reading && frame.kept &&
      now - thread.held[-1].time >= thread.min_duration) [[unlikely]] {
    const TimeOffCpu off_cpu = read_off_cpu_meter(thread, Moment::now());
    now = read_clock();  // Asking for its CPU time can get the thread pre-empted.
    log_time_off_cpu(thread, off_cpu, now);
  }
  // Whatever called it has been marked, so the calls that are found next have begun since.
  if ((frame.info.flags & SiteInfo::kChecked) != 0)
    thread.last_look = std::max(now, thread.last_look);
  if (frame.kept && event_settings() != nullptr && is_tracing()) {
    capture_before_exit(thread, frame, registers, now);
    if (result != nullptr) log_attachment(thread, *result);
  }
  pop(thread, RecordKind::kExit, now);
}

// An unseen return happened between the last event and now.
Ticks estimated_exit_time(const Thread& thread, Ticks now) {
  return now > thread.last_time ? now - (now - thread.last_time) / 2 : now;
}

// Closes every call inside `survivor`. Their exits have not been seen.
void close_calls_inside(Thread& thread, const Frame& survivor, FrameStatus fate, Ticks now) {
  Departure departure(thread, fate);
  thread.frameless_calls = 0;
  const Ticks estimate = fate == FrameStatus::kJumpedOver ? now : estimated_exit_time(thread, now);
  bool any_abandoned = fate == FrameStatus::kJumpedOver;
  while (thread.top != &survivor) {
    const bool kept = thread.top->kept;
    any_abandoned |= thread.top->kind != FrameKind::kEntryOnly;
    const Exit exit =
        judge_exit(thread, any_abandoned ? RecordKind::kAbandonedExit : RecordKind::kEstimatedExit);
    restore_filter(thread, *thread.top);
    departure.remove_top();
    if (kept) log_exit(thread, exit.kind, any_abandoned ? now : estimate, exit.required);
  }
  thread.top->info.quietness = 0;  // Control has arrived by no path that the planner knows.
}

// The open call whose part of a stack holds `address`: the nearest above it, and of equals the
// innermost. The host of that stack if there is none.
const Frame& call_around(const Thread& thread, std::uint64_t address) {
  const Visit* const visit = visit_at(thread, address);
  const Frame& host = visit != nullptr ? *visit->host : thread.root;
  const Frame* nearest = nullptr;
  for (const Frame* frame = thread.top; frame != &host; frame = frame->parent) {
    const std::uint64_t position = frame->stack_pointer();
    if (position >= address && (nearest == nullptr || position < nearest->stack_pointer()) &&
        visit_at(thread, position) == visit) {
      nearest = frame;
    }
  }
  return nearest != nullptr ? *nearest : host;
}

bool has_returned_unseen(const Frame& frame, std::uint64_t stack_pointer) {
  if (stack_pointer >= frame.anchor) {
    return stack_pointer - frame.anchor < kSmallestSignalFrame ||
           !is_on_signal_stack_above(stack_pointer, frame.anchor);
  }
  // Deeper on the stack, yet no callee if another call has overwritten the return address.
  return frame.anchor - stack_pointer < kSameStackDistance &&
         !machine::holds_return_address(frame.anchor, stack_pointer, frame.return_address);
}

void close_returned_calls(Thread& thread, std::uint64_t stack_pointer) {
  Ticks estimate = 0;
  while (thread.top->kind == FrameKind::kEntryOnly &&
         has_returned_unseen(*thread.top, stack_pointer) &&
         thread.top != &host_of_stack(thread, stack_pointer)) {
    if (estimate == 0) estimate = estimated_exit_time(thread, read_clock());
    pop(thread, RecordKind::kEstimatedExit, estimate);
  }
}

// The stack pointer is not below the innermost call: a jump that no intercept saw, or another
// stack.
void close_bypassed_calls(Thread& thread, std::uint64_t stack_pointer) {
  if (thread.top == &host_of_stack(thread, stack_pointer) ||
      is_on_signal_stack_above(stack_pointer, thread.top->stack_pointer()))
    return;
  const Frame& survivor = call_around(thread, stack_pointer + 1);
  // Above every open call, this is a fiber, which nests under the call that hopped to it.
  if (&survivor == &thread.root && thread.root.next->stack_pointer() != stack_pointer) return;
  close_calls_inside(thread, survivor, FrameStatus::kSuspended, read_clock());
}

// Not every compiler reports the exit of a function that an exception leaves. An inlined function
// has its host's return address, and a stack pointer that proves nothing.
void close_unreported_exits(Thread& thread, const NewCall& call) {
  for (;;) {
    const Frame* host = thread.top;
    if (host->kind != FrameKind::kReported || is_interpreted(*host) ||
        host->return_address == call.return_address) {
      return;
    }
    while (host->parent->kind == FrameKind::kReported &&
           host->parent->return_address == host->return_address) {
      host = host->parent;
    }
    if (call.stack_pointer < host->anchor ||
        thread.top == &host_of_stack(thread, call.stack_pointer) ||
        is_on_signal_stack_above(call.stack_pointer, host->anchor)) {
      return;
    }
    close_calls_inside(thread, *host->parent, FrameStatus::kSuspended, read_clock());
  }
}

bool leads_to_hop(const SiteInfo& info) {
  return info.intercept == protocol::Intercept::kSwapContext ||
         info.intercept == protocol::Intercept::kLeadsToSwapContext;
}

// Had the innermost call returned, an intercept would have told. Still, a function is not taken to
// call itself so, or a return that is missed in a loop would fill the stack.
bool is_tail_call_of_intercepted(const Thread& thread, const NewCall& call) {
  const Frame* frame = thread.top;
  if ((frame->info.flags & call.info.flags & SiteInfo::kInterceptedReturns) == 0 &&
      !(leads_to_hop(frame->info) && leads_to_hop(call.info))) {
    return false;
  }
  for (; frame->kind == FrameKind::kEntryOnly && frame->anchor == call.stack_pointer;
       frame = frame->parent) {
    if (frame->return_address != call.return_address || frame->info.function == call.info.function)
      return false;
  }
  return frame != thread.top;
}

void close_finished_calls(Thread& thread, const NewCall& call) {
  if (is_tail_call_of_intercepted(thread, call)) return;
  close_returned_calls(thread, call.stack_pointer);
  if (call.kind == FrameKind::kReported) close_unreported_exits(thread, call);
  const std::uint64_t guard = thread.top->guard;
  const bool is_tail_call = call.stack_pointer == guard && returns_to_hook(call.return_address);
  if (guard != 0 && call.stack_pointer >= guard && !is_tail_call) {
    close_bypassed_calls(thread, call.stack_pointer);
  }
}

// A fiber runs again: its calls reopen under the call that hopped to it.
bool resume_calls_around(Thread& thread, Frame& innermost) {
  bool reopened = false;
  for (Frame* frame = claim_suspended(innermost); frame != nullptr;) {
    Frame* const inner = frame->next;
    reopened = reinsert(thread, *frame);
    if (reopened) {
      frame->info.flags &= ~SiteInfo::kChecked;
      frame->start_slack = 0;
      protocol::FilterState state = thread.filter;
      const Admission admission = judge_resumed_call(frame->info.function, *thread.top, state);
      push(thread, *frame, RecordKind::kResumedEntry, admission, state);
    }
    frame = inner;
  }
  return reopened;
}

void suspend_fiber(Thread& thread, const Visit& visit, Ticks now) {
  if (!is_open(*visit.host, thread.top)) return;
  Frame* innermost = thread.top;
  while (innermost != visit.host && innermost->kind != FrameKind::kReturning)
    innermost = innermost->parent;
  note_suspended_call(visit.left_at, innermost != visit.host ? innermost : nullptr);
  if (visit.host != thread.top)
    close_calls_inside(thread, *visit.host, FrameStatus::kSuspended, now);
}

// It has no place of its own on the stack, so it takes its caller's, if that is on the same stack.
std::uint64_t guard_of_reported_call(const Thread& thread, std::uint64_t stack_pointer) {
  const Visit* const visit = thread.visit_count > 0 ? visit_at(thread, stack_pointer) : nullptr;
  return visit != nullptr && visit->host == thread.top ? visit->high : thread.top->guard;
}

Frame* open_call(Thread& thread, const NewCall& call, bool is_trial) {
  protocol::FilterState state = thread.filter;
  const Admission admission = judge_call(call.info.function, *thread.top, call.registers, state);
  const bool kept = is_logged(admission);
  // A reported exit always needs its own frame, or it would close an outer call of that function.
  // The call paths of --track and of regions are those of the program, whatever the filters.
  if (!kept && state == thread.filter && call.kind != FrameKind::kReported && !is_trial &&
      !process.settings.tracks.any() && !process.is_annotated.load(std::memory_order_relaxed)) {
    return nullptr;
  }

  Frame* frame = spare_frame(thread);
  if (frame == nullptr) {
    thread.top->info.quietness = 0;  // This call's time passes unseen.
    if (kept) thread.ring->too_deep.fetch_add(1, std::memory_order_relaxed);
    if (call.kind == FrameKind::kReported) thread.frameless_calls++;
    return nullptr;
  }
  frame->return_address = call.return_address;
  frame->body = call.body;
  frame->info = call.info;
  frame->kind = call.kind;
  frame->place = call.stack_pointer;
  if (is_trial) {
    frame->info.flags |= SiteInfo::kOnTrial;
    frame->trial_start = read_clock();
  }
  switch (call.kind) {
    case FrameKind::kReturning:
      frame->anchor = call.anchor;
      frame->guard = call.stack_pointer;
      break;
    case FrameKind::kEntryOnly:
      frame->anchor = call.stack_pointer;
      frame->guard = 0;
      break;
    case FrameKind::kReported:
      frame->anchor =
          is_interpreted(*frame) ? anchor_of_interpreted_call(*thread.top) : call.stack_pointer;
      frame->guard = guard_of_reported_call(thread, call.stack_pointer);
      break;
  }
  const bool captures = admission == Admission::kKept && event_settings() != nullptr;
  if (captures) capture_before_entry(thread, *frame, call.registers);
  if (captures && call.values != nullptr) log_attachment(thread, *call.values);
  push(thread, *frame, RecordKind::kEntry, admission, state);
  if (captures) capture_after_entry(thread, *frame);
  if ((call.info.flags & SiteInfo::kSetjmp) != 0) {
    if (kept) thread.last_setjmp = call.info.function;
    if ((call.info.flags & SiteInfo::kInterceptedReturns) != 0) return frame;
    pop(thread, RecordKind::kEstimatedExit, read_clock());
    return nullptr;
  }
  return frame;
}

// It began after its caller, and before its first callee if that has a time. Sets its slack.
Ticks estimate_start(Frame& call, StartWindow window, const Frame& caller,
                     const Record& callers_entry, Ticks callee_start) {
  const Ticks caller_start = callers_entry.time;
  const Ticks latest = callee_start != protocol::kNotStamped
                           ? std::min(window.latest, callee_start)
                           : std::max(window.latest, caller_start);
  const Ticks callers_earliest =
      caller_start - std::min(slack_of(caller, callers_entry), caller_start);
  const Ticks earliest = std::min(latest, std::max(window.earliest, callers_earliest));
  const Ticks start = std::max(earliest + (latest - earliest) / 2, caller_start);
  call.start_slack = start - earliest;
  return start;
}

}  // namespace

Frame* begin_call(Thread& thread, const NewCall& call) {
  if (thread.is_look_due) [[unlikely]] {
    thread.until_sample = kCallsPerTrial;
    find_resting_calls(thread);
  } else if (call.kind == FrameKind::kEntryOnly && (call.info.flags & SiteInfo::kSetjmp) == 0) {
    // Such a call, as of swapcontext or vfork, may leave this stack where no look can see it.
    find_resting_calls(thread);
  }
  const CostSample sample(thread, call.info);
  close_finished_calls(thread, call);
  const bool may_rest = call.kind == FrameKind::kReturning || call.may_doze;
  Frame* const frame = open_call(thread, call, sample.is_trial() && may_rest);
  finish_if_triggered(thread);
  return frame;
}

Frame* insert_call(Thread& thread, Frame& caller, const NewCall& call, StartWindow window) {
  protocol::FilterState state = thread.filter;
  std::uint32_t inner = 0;
  for (const Frame* frame = thread.top; frame != &caller; frame = frame->parent) {
    if (frame->restores_filter) state = frame->outer_filter;
    inner += frame->kept ? 1 : 0;
  }
  const Admission admission = judge_resumed_call(call.info.function, caller, state);
  const Record* const first_inner = thread.held - inner;
  if (!is_logged(admission) || (inner > 0 && first_inner->time == protocol::kLogged))
    return nullptr;

  Frame& frame = *thread.top->next;
  const Ticks start = estimate_start(frame, window, caller, first_inner[-1],
                                     inner > 0 ? first_inner->time : protocol::kNotStamped);
  frame.return_address = call.return_address;
  frame.anchor = call.anchor;
  frame.guard = call.stack_pointer;
  frame.info = call.info;
  hold_entry_before(
      thread, inner,
      {start, call.info.function,
       admission == Admission::kKept ? RecordKind::kEstimatedEntry : RecordKind::kUnrecordedEntry});
  open_spare_inside(thread, caller);
  // A call that reports itself has no place of its own on the stack, and takes its caller's.
  for (Frame* callee = &frame;
       callee != thread.top && callee->next->kind == FrameKind::kReported;) {
    callee = callee->next;
    callee->guard = frame.guard;
    if (is_interpreted(*callee)) callee->anchor = anchor_of_interpreted_call(*callee->parent);
  }
  return &frame;
}

void date_dozing_calls(Thread& thread, StartWindow window, Ticks now) {
  const Ticks previous = std::exchange(thread.last_dating, now);
  Frame* call = thread.top;
  Record* entry = thread.held;
  for (; call != &thread.root && (call->info.flags & SiteInfo::kChecked) == 0; call = call->parent)
    entry -= call->kept ? 1 : 0;
  while (call != thread.top) {
    call = call->next;
    if (!call->kept) continue;
    // Its time so far, if it has one, is that of a hooked callee.
    if (protocol::quietness_in(entry->kind) != 0 && entry->time != protocol::kLogged) {
      // Had it been open at the previous look, or without a time at the thread's latest reading of
      // the clock, it would have got its start then. That holds even if the look lost its way.
      const Ticks begun_after =
          std::max(previous, entry->time == protocol::kNotStamped ? thread.last_time : 0);
      const StartWindow own{std::max(window.earliest, begun_after),
                            std::max(window.latest, begun_after)};
      entry->time = estimate_start(*call, own, *call->parent, entry[-1], entry->time);
      entry->kind = RecordKind::kEstimatedEntry;
    }
    entry++;
  }
}

bool follow_hop_to_call(Thread& thread, Frame& call) {
  if (!is_open(call, thread.top)) return resume_calls_around(thread, call);
  const Frame* last = &call;
  while (last != thread.top && last->next->kind != FrameKind::kReturning) last = last->next;
  if (last != thread.top) close_calls_inside(thread, *last, FrameStatus::kSuspended, read_clock());
  return true;
}

void follow_hop_to_stack(Thread& thread, std::uint64_t stack_pointer) {
  if (thread.top->guard != 0 && stack_pointer > thread.top->guard)
    close_bypassed_calls(thread, stack_pointer);
}

void end_unseen_call(Thread& thread, Ticks now) {
  pop(thread, RecordKind::kEstimatedExit, estimated_exit_time(thread, now));
}

void end_returning_call(Thread& thread, Frame& frame, const machine::EntryRegisters* registers) {
  if (thread.top != &frame) {
    if (is_open(frame, thread.top)) {
      close_calls_inside(thread, frame, FrameStatus::kSuspended, read_clock());
    } else if (!resume_calls_around(thread, frame)) {
      leave_to_owner(frame);
      return;
    }
  }
  pop_returned(thread, registers);
  // The planner has not looked into exception handlers.
  if (registers == nullptr) thread.top->info.quietness = 0;
  // An unwinder, by contrast, has yet to read the real return address from the stub's slot.
  if (registers != nullptr && frame.mark != 0 && !frame.is_saved) release_mark(frame);
}

void end_reported_call(Thread& thread, std::uint64_t key, const Bytes* result) {
  if (thread.frameless_calls > 0 && spare_frame(thread) == nullptr) {
    thread.frameless_calls--;
    return;
  }
  for (const Frame* frame = thread.top; frame != &thread.root; frame = frame->parent) {
    if (frame->kind != FrameKind::kReported || frame->body != key) continue;
    if (frame != thread.top)
      close_calls_inside(thread, *frame, FrameStatus::kSuspended, read_clock());
    pop_returned(thread, nullptr, result);
    return;
  }
}

RecordKind suspend_interpreted_call(Thread& thread, const Frame& call) {
  const Ticks now = read_clock();
  close_calls_inside(thread, call, FrameStatus::kSuspended, now);
  const bool is_counted = !call.kept || thread.min_duration == 0 ||
                          protocol::plain(thread.held[-1].kind) == RecordKind::kResumedEntry;
  const Record* const cursor = thread.cursor;
  close_calls_inside(thread, *call.parent, FrameStatus::kSuspended, now);
  return is_counted || thread.cursor != cursor ? RecordKind::kResumedEntry : RecordKind::kEntry;
}

void resume_interpreted_call(Thread& thread, const NewCall& call, RecordKind entry) {
  Frame* const frame = spare_frame(thread);
  if (frame == nullptr) {
    thread.frameless_calls++;
    return;
  }
  frame->return_address = call.return_address;
  frame->anchor = anchor_of_interpreted_call(*thread.top);
  frame->body = call.body;
  frame->guard = thread.top->guard;
  frame->info = call.info;
  frame->info.flags &= ~SiteInfo::kOnTrial;
  frame->kind = FrameKind::kReported;
  frame->place = call.stack_pointer;
  protocol::FilterState state = thread.filter;
  const Admission admission = judge_resumed_call(call.info.function, *thread.top, state);
  push(thread, *frame, entry, admission, state);
}

void end_calls_at_return(Thread& thread, machine::EntryRegisters& registers) {
  const std::uint64_t stack_pointer = registers.stack_pointer();
  const std::uint64_t return_address = machine::without_signature(registers.return_address());
  while (thread.top->kind == FrameKind::kEntryOnly && thread.top->anchor < stack_pointer &&
         has_returned_unseen(*thread.top, stack_pointer)) {
    end_unseen_call(thread, read_clock());
  }
  while (thread.top->kind == FrameKind::kEntryOnly && thread.top->anchor == stack_pointer &&
         thread.top->return_address == return_address) {
    pop_returned(thread, &registers);
  }
}

void end_jumped_over_calls(Thread& thread, std::uint64_t target, int value) {
  const Ticks now = read_clock();
  const Frame* survivor = &call_around(thread, target);
  // A copy may have overwritten calls above the target. Those around it were open at its setjmp.
  while (program_copies_stacks() && survivor != &thread.root &&
         survivor->kind == FrameKind::kReturning && !survivor->is_saved && survivor->mark == 0) {
    survivor = survivor->parent;
  }
  close_calls_inside(thread, *survivor, FrameStatus::kJumpedOver, now);
  if (thread.last_setjmp != 0 && admits_event(thread) && required_ticks(thread) == 0) {
    keep_open_calls(thread, now);
    // Where entries are held, values wait with a call, and a landing is none.
    if (event_settings() != nullptr && thread.min_duration == 0)
      capture_result(thread, thread.last_setjmp, value != 0 ? value : 1);
    append(thread, {now, thread.last_setjmp, RecordKind::kLanding});
  }
}

void follow_hop_of_context(Thread& thread, std::uint64_t from, const HopTarget& target) {
  const std::uint32_t lasting = count_lasting_visits(thread, from, target);
  if (thread.visit_count > 0) thread.visits[thread.visit_count - 1].left_at = from;
  if (lasting < thread.visit_count) {
    const Ticks now = read_clock();
    while (lasting < thread.visit_count)
      suspend_fiber(thread, thread.visits[--thread.visit_count], now);
    // The swapcontext that saved this context returns, and with it the calls that jumped to it.
    while (thread.top->kind == FrameKind::kEntryOnly &&
           target.stack_pointer - thread.top->anchor <= sizeof(void*)) {
      pop(thread, RecordKind::kExit, now);
    }
  }
  if (!begin_visit(thread, target)) return;
  if (Frame* const call = take_suspended_call(target)) resume_calls_around(thread, *call);
}

void end_returned_calls_at_exit(Thread& thread, std::uint64_t stack_pointer) {
  // A callee's return address may have survived by chance, so the outermost call decides.
  const Frame* survivor = thread.top;
  for (const Frame* frame = thread.top; frame->kind == FrameKind::kEntryOnly;
       frame = frame->parent) {
    if (has_returned_unseen(*frame, stack_pointer)) survivor = frame->parent;
  }
  const Ticks estimate = estimated_exit_time(thread, read_clock());
  while (thread.top != survivor) pop(thread, RecordKind::kEstimatedExit, estimate);
}

void log_inherited_calls(Thread& thread, Ticks now) {
  for (Frame* frame = &thread.root; frame != thread.top;) {
    frame = frame->next;
    frame->info.flags &= ~SiteInfo::kChecked;  // The new ring has had no sample.
    frame->start_slack = 0;
    const RecordKind kind = protocol::with_merged(RecordKind::kInheritedEntry, frame->info.merged);
    if (frame->kept) log_entry(thread, kind, frame->info.function, now);
  }
}

void forget_calls(Thread& thread) {
  for (Departure departure(thread, FrameStatus::kSuspended); thread.top != &thread.root;) {
    departure.remove_top();
  }
  thread.filter = {};
  thread.last_setjmp = 0;
  thread.visit_count = 0;
  thread.frameless_calls = 0;
}

void repair_after_abandoned_hook(Thread& thread) {
  std::uint32_t logged = 0;
  thread.chain_length = 0;
  bool open = thread.top != &thread.root;
  for (Frame* frame = &thread.root; frame->next != nullptr; thread.chain_length++) {
    frame->next->parent = frame;
    frame = frame->next;
    if (!open) reset_frame(*frame);
    if (open && frame->kept) logged++;
    if (frame == thread.top) open = false;
  }
  cut_log_to_depth(thread, logged);
}

}  // namespace mixtrace::runtime
