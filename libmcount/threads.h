// Gives each thread its state and ring, and guards that state without a lock.
//
// Only the thread itself changes its state. Still, three rivals can run with the same thread-local
// storage: a signal handler that interrupts a hook, a child of fork, and a child of vfork. One
// comparison keeps all three off the fast path: the thread's *latch* must equal the process's
// *epoch*.
//
//   the latch holds     which means
//   Thread::idle        Free. It is the epoch in which the thread got its ring. A forked child has
//                       another epoch, so there the comparison fails and the thread gets a new
//                       ring.
//   a stack pointer     A hook is at work there. A handler's calls go unrecorded. If the program is
//                       found to run above that address, a handler has jumped out of the hook, and
//                       the state is repaired.
//   kLatchDiverted      Free, but each event needs the slow path, as while a vfork child may run.
//   kLatchShut          Nothing is recorded.
//
// The hooks make this check in assembly. C++ code makes it by constructing a ThreadAccess.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// An exception on its way through a hook: noted by the personality, taken by the exit path.
struct Unwinding {
  void* exception = nullptr;
  std::uint64_t resume = 0;
  std::uint64_t unwinder_low = 0, unwinder_high = 0;  // The unwinder's own part of the stack.
};

// A child of vfork, posix_spawn or clone runs with our thread-local storage.
struct Loan {
  // For `until`.
  static constexpr std::uint64_t kNextEvent = 0, kForever = ~std::uint64_t{0};
  static constexpr std::uint64_t kEndOfFork = kForever - 1;

  int lender = 0;  // The tid of the rightful owner; 0 without a loan.
  // The loan is over once the owner's stack pointer is at or above this.
  std::uint64_t until = 0;
  bool has_met_tick = false;
  int recorded_child = 0;  // See vfork_child.h.
};

extern constinit thread_local Unwinding unwinding;
extern constinit thread_local Loan loan;

inline bool is_borrower() { return loan.lender != 0 && loan.lender != current_tid(); }

// Call this before the child exists. Its events are then kept out of the calling thread's ring.
void lend_thread(std::uint64_t until, std::uint64_t stack_pointer);

// Without a ring. Null if there is no memory.
Thread* new_thread();

// `process_number` is the recorder's.
bool ask_for_ring(Thread& thread, std::uint32_t process_number);

// Sends the calling thread's next events to the slow paths.
void divert();

// Makes sure that the calling thread has a ring of this process, if it can have one.
void attach_thread();

// In a forked child.
void forget_parent_threads();

// Whether `stack_pointer` is above `other` only because it is on the alternate signal stack.
bool is_on_signal_stack_above(std::uint64_t stack_pointer, std::uint64_t other);

// Whether a child of vfork gets access, to a state of its own. That serves only to record calls.
enum class VforkChild : std::uint8_t { kRefused, kServed };

// The right to change the calling thread's state.
class ThreadAccess {
 public:
  // `resumes_at` is the stack pointer with which the program is about to go on. A hook that was at
  // work at or below it has been abandoned by a signal handler.
  explicit ThreadAccess(std::uint64_t resumes_at, VforkChild vfork_child = VforkChild::kRefused)
      : thread_(mixtrace_thread) {
    if (thread_->latch == mixtrace_fork_page.epoch.load(std::memory_order_relaxed)) [[likely]] {
      thread_->latch = reinterpret_cast<std::uint64_t>(this);
    } else {
      thread_ = acquire_slowly(resumes_at, reinterpret_cast<std::uint64_t>(this), vfork_child);
    }
    order_for_signals();
  }
  ThreadAccess(const ThreadAccess&) = delete;

  ~ThreadAccess() {
    order_for_signals();
    if (thread_ == nullptr || thread_->latch == kLatchShut) return;
    const bool diverted = loan.lender != 0 || unwinding.exception != nullptr ||
                          thread_->is_paused ||
                          mixtrace_counter_may_fault.load(std::memory_order_relaxed);
    thread_->latch = diverted ? kLatchDiverted : thread_->idle;
  }

  // False where the event must go unrecorded.
  explicit operator bool() const { return thread_ != nullptr; }
  Thread& operator*() const { return *thread_; }

 private:
  static Thread* acquire_slowly(std::uint64_t resumes_at, std::uint64_t mark,
                                VforkChild vfork_child);

  Thread* thread_;
};

// Counts an entry that got no access, if a hook at work was the cause.
void count_refused_entry();
bool has_interrupted_hook();

// False also where the C library cannot tell.
bool is_only_thread();

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
