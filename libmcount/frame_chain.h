// Decides when a Frame may be used again.
//
// A frame holds the real return address of its call, so reusing it too early would send the program
// to a wrong place. Usually the frames of a thread are a stack, in a chain whose spare ones come
// last:
//
//   root <-> main <-> solve <-> spare <-> spare
//                       ^ Thread::top
//
// But a fiber's calls return out of order and on other threads, and the stack pointer cannot tell a
// suspended call from an abandoned one. So when a call is closed without having returned, its frame
// leaves the chain, and a spare takes its place. The frame lives on until its own exit comes.
//
// A program may also copy its stack after a setjmp, and put the copy back before the longjmp. A
// call that was open at the setjmp can then return after another call has used its place, or return
// a second time. So its frame is *retired*: kept while the saved context lasts, and for a good
// while in any case. If the exit of a retired frame ever comes, the program is known to copy
// stacks, and from then on no such exit is ruled out.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

Frame* extend_chain(Thread& thread);

// The frame for the next call, or null at the depth limit.
inline Frame* spare_frame(Thread& thread) {
  return thread.top->next != nullptr ? thread.top->next : extend_chain(thread);
}

// Gives a frame the defaults of a spare one.
inline void reset_frame(Frame& frame) {
  frame.is_saved = false;
  frame.kind = FrameKind::kReturning;
  frame.kept = true;
  frame.restores_filter = false;
  frame.start_slack = 0;
  frame.status.store(FrameStatus::kInChain, std::memory_order_relaxed);
}

// The call of the spare frame has just returned, and that frame is_saved.
void retire_spare(Thread& thread);

// Whether the exit of a retired frame has come.
bool program_copies_stacks();

// Frames that leave a chain at one time, innermost first.
class Departure {
 public:
  Departure(Thread& thread, FrameStatus status);

  // Takes the innermost open frame off the stack, and out of the chain if its exit may yet come.
  void remove_top();

 private:
  Thread& thread_;
  FrameStatus status_;
  std::uint32_t batch_;
  Frame* inner_ = nullptr;
};

// Takes a suspended frame for the calling thread, with those of its callers that were suspended
// with it. Returns the outermost, from which `next` leads inwards; null if it is not suspended.
Frame* claim_suspended(Frame& frame);

// Makes a claimed frame the spare one. At the depth limit, suspends it again and returns false.
bool reinsert(Thread& thread, Frame& frame);

// Opens the spare frame directly inside `caller`, which may have open calls inside it already.
// Signals must be blocked.
void open_spare_inside(Thread& thread, Frame& caller);

// The exit of a frame has come, and the calling thread cannot unlink it.
void leave_to_owner(Frame& frame);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
