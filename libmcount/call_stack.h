// Keeps a thread's chain of open calls true to the program.
//
// If every call returned, the hooks would only push and pop. But a longjmp skips returns, a fiber
// hops to another stack and comes back later, and some functions cannot be made to return through
// the hook. The fast hooks only notice that something is off: a new call is not below the innermost
// open call on the stack, or a returning call is not the innermost. They then come here, to close
// the calls that are over and to reopen those that go on.
//
//   open: main > parse > fail      fail() longjmps to main, which then calls report()
//   open: main > report            parse and fail have got exits of the kind kAbandonedExit
//
// The caller of each function that changes a Thread must hold a ThreadAccess. frame_chain.h says
// what becomes of a closed call's frame, and docs/one-call.md shows the ordinary case.
#pragma once

#include "libmcount/fiber_stacks.h"
#include "libmcount/marks.h"
#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

struct NewCall {
  SiteInfo info;
  FrameKind kind;
  std::uint64_t stack_pointer;
  std::uint64_t return_address;
  std::uint64_t anchor;                                // kReturning only.
  std::uint64_t body;                                  // For kReported, the key.
  const machine::EntryRegisters* registers = nullptr;  // Null if its arguments are out of reach.
  const struct Bytes* values = nullptr;  // Its arguments, if it has packed them itself.
  bool may_doze = false;  // For a Python call: its hook may, if it proves hot and short.
};

// Closes the calls that cannot be this one's callers, filters it, logs it and pushes its frame.
// Returns null if its exit is of no interest.
Frame* begin_call(Thread& thread, const NewCall& call);

// When a call that a look has found can have begun.
struct StartWindow {
  Ticks earliest, latest;
};

// Opens a frame for such a call, directly inside `caller`. There must be a spare frame, and signals
// must be blocked. Returns null if the filters drop the call, or a call inside it has been logged.
Frame* insert_call(Thread& thread, Frame& caller, const NewCall& call, StartWindow window);

// Estimates the starts of the open calls whose hooks doze. Signals must be blocked.
void date_dozing_calls(Thread& thread, StartWindow window, Ticks now);

// A look has found the thread to be directly inside this call, or on a stack with no open call. The
// first returns false if the call cannot be the thread's.
bool follow_hop_to_call(Thread& thread, Frame& call);
void follow_hop_to_stack(Thread& thread, std::uint64_t stack_pointer);

// The innermost call, a kEntryOnly one, has returned at some time before `now`.
void end_unseen_call(Thread& thread, Ticks now);

// A function has returned through the hook, or is being unwound. `registers` hold its result, or
// are null.
void end_returning_call(Thread& thread, Frame& frame,
                        const machine::EntryRegisters* registers = nullptr);

// Closes the innermost kReported call with this key, if one is open.
void end_reported_call(Thread& thread, std::uint64_t key, const Bytes* result = nullptr);

// The program hops away from a Python call, and from the calls inside it.
// Returns the kind of entry with which it must go on: a new one if none is in the trace yet.
RecordKind suspend_interpreted_call(Thread& thread, const Frame& call);
void resume_interpreted_call(Thread& thread, const NewCall& call, RecordKind entry);

// The thread is at a return instruction. Closes the kEntryOnly calls that it ends.
void end_calls_at_return(Thread& thread, machine::EntryRegisters& registers);

// A longjmp is about to restore this stack pointer, and to pass on `value`.
void end_jumped_over_calls(Thread& thread, std::uint64_t target, int value);

// swapcontext or setcontext has been called with the stack pointer `from`.
void follow_hop_of_context(Thread& thread, std::uint64_t from, const HopTarget& target);

// The program exits, so no later event will reveal the unseen returns, such as main's. The stack
// must be mapped from `stack_pointer` up to every open call that is near it.
void end_returned_calls_at_exit(Thread& thread, std::uint64_t stack_pointer);

void log_inherited_calls(Thread& thread, Ticks now);

// Empties the stack of a thread that has ended, and logs nothing.
void forget_calls(Thread& thread);

void repair_after_abandoned_hook(Thread& thread);

inline bool is_interpreted(const Frame& frame) {
  return (frame.info.flags & SiteInfo::kInterpreted) != 0;
}

// The interpreter reports a call from deeper on the stack than it runs it. So a Python call shares
// its caller's place: a jump leaves it only by leaving that caller. The root's is above all.
inline std::uint64_t anchor_of_interpreted_call(const Frame& caller) {
  return caller.parent != nullptr ? caller.stack_pointer() : caller.guard - 1;
}

// Whether it is `innermost` or one of its callers.
inline bool is_open(const Frame& call, const Frame* innermost) {
  while (innermost != nullptr && innermost != &call) innermost = innermost->parent;
  return innermost != nullptr;
}

// Or to a mark.
inline bool returns_to_hook(std::uint64_t return_address) {
  return (return_address >= reinterpret_cast<std::uint64_t>(mixtrace_hooks_begin) &&
          return_address < reinterpret_cast<std::uint64_t>(mixtrace_hooks_end)) ||
         returns_to_mark(return_address);
}

// For an address that returns_to_hook(), and the anchor that goes with it.
inline Frame& frame_returned_to(std::uint64_t return_address, std::uint64_t anchor) {
  return returns_to_mark(return_address) ? *slot_of_mark(return_address).frame
                                         : *reinterpret_cast<Frame*>(anchor);
}

// Whether the innermost call would be kept if it ended now, and may lack callers that rest.
inline bool may_lack_resting_callers(const Thread& thread, Ticks now, Ticks required) {
  return process.hooks_rest.load(std::memory_order_relaxed) &&
         (thread.top->info.flags & SiteInfo::kChecked) == 0 &&
         thread.held[-1].time != protocol::kLogged && now - thread.held[-1].time >= required;
}

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
