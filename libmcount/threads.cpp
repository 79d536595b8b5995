#include "libmcount/threads.h"

#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <new>

#include "libmcount/call_stack.h"
#include "libmcount/channel.h"
#include "libmcount/event_log.h"
#include "libmcount/listeners.h"
#include "libmcount/pause.h"
#include "libmcount/process.h"
#include "libmcount/vfork_child.h"

extern "C" [[gnu::weak]] char __libc_single_threaded;  // From glibc 2.32.

namespace mixtrace::runtime {
namespace {

// These serve the threads without state of their own. They are never written.
constinit Thread unattached_thread;
constinit Thread unrecorded_thread;

// Bounds the cost of starting a thread among thousands of live ones.
constexpr int kThreadsToCheck = 16;

bool is_at_work(std::uint64_t latch) { return latch > kLastEpoch && latch < kLatchShut; }

void* ask_for_ring_in_new_file(std::uint32_t process_number) {
  Channel channel(protocol::RequestType::kNewRing, process_number, /*needs_socket=*/true);
  channel.send(protocol::RingPlace::kNewFile);
  char reply = 0;
  std::size_t size = process.settings.ring.bytes();
  return channel.receive_mapping(&reply, 1, size);
}

// Given a size of 0, mremap makes a second mapping of the file, from that page on.
void* ask_for_ring_after(const char* last) {
  const std::size_t size = (process.settings.ring.bytes() + page_size - 1) & -page_size;
  const long overlap =
      system_call(SYS_mremap, last + size - page_size, 0, page_size + size, MREMAP_MAYMOVE);
  if (overlap < 0) return nullptr;
  char* const ring = reinterpret_cast<char*>(overlap) + page_size;
  unmap(ring - page_size, page_size);
  Channel channel(protocol::RequestType::kNewRing, process.settings.process);
  char reply = 0;
  if (channel.send(protocol::RingPlace::kAfterLast) && channel.receive(reply)) return ring;
  unmap(ring, size);
  return nullptr;
}

void* ask_for_next_ring() {
  const Locked locked(mixtrace_fork_page.ring_lock);
  char*& last = mixtrace_fork_page.last_ring;
  void* ring = last != nullptr && prefers_mail() ? ask_for_ring_after(last) : nullptr;
  if (ring == nullptr) ring = ask_for_ring_in_new_file(process.settings.process);
  last = static_cast<char*>(ring);
  return ring;
}

bool give_ring(Thread& thread) {
  if (!ask_for_ring(thread, process.settings.process)) return false;
  thread.idle = current_epoch();
  const Locked locked(mixtrace_fork_page.process_lock);
  thread.next = process.threads != nullptr ? process.threads->next : &thread;
  order_for_signals();
  (process.threads != nullptr ? process.threads->next : process.threads) = &thread;
  return true;
}

// No destructor tells us that a thread has ended, as the program's own may run later still. Its
// state passes to a new thread instead, once the kernel no longer knows its id.
Thread* take_over_ended_thread(int tid) {
  const Locked locked(mixtrace_fork_page.process_lock);
  const Thread* const first = process.threads;
  for (int i = 0; i < kThreadsToCheck && first != nullptr; i++) {
    Thread* candidate = process.threads = process.threads->next;
    if (candidate->tid == tid ||
        system_call(SYS_tgkill, process.pid, candidate->tid, 0) == -ESRCH) {
      candidate->tid = tid;
      return candidate;
    }
    if (candidate == first) break;
  }
  return nullptr;
}

Thread* start_thread() {
  const int tid = current_tid();
  Thread* thread = take_over_ended_thread(tid);
  if (thread != nullptr) {
    hand_over_log(*thread);
    forget_calls(*thread);
  } else {
    thread = new_thread();
    if (thread == nullptr) return nullptr;
    thread->tid = tid;
    if (!give_ring(*thread)) return nullptr;
  }
  append(*thread, {read_clock(), static_cast<std::uint32_t>(tid), RecordKind::kThreadStart});
  tell_listeners(&Listener::thread_started, *thread);
  return thread;
}

// The thread that forked goes on in the child, with the same calls open.
Thread* continue_forked_thread(Thread& thread) {
  thread.tid = current_tid();
  if (!give_ring(thread)) return nullptr;
  const Ticks now = read_clock();
  append(thread, {now, static_cast<std::uint32_t>(thread.tid), RecordKind::kForkedThreadStart});
  log_inherited_calls(thread, now);
  tell_listeners(&Listener::thread_forked, thread);
  return &thread;
}

}  // namespace

constinit thread_local Unwinding unwinding;
constinit thread_local Loan loan;

Thread* new_thread() {
  void* memory = allocate(sizeof(Thread));
  if (memory == nullptr) return nullptr;
  auto* thread = new (memory) Thread;
  thread->root.guard = ~std::uint64_t{0};
  thread->top = &thread->root;
  return thread;
}

bool ask_for_ring(Thread& thread, std::uint32_t process_number) {
  void* const memory = process_number == process.settings.process
                           ? ask_for_next_ring()
                           : ask_for_ring_in_new_file(process_number);
  if (memory != nullptr) start_log(thread, memory);
  return memory != nullptr;
}

void divert() {
  Thread& thread = *mixtrace_thread;
  if (thread.latch == thread.idle) thread.latch = kLatchDiverted;
}

void lend_thread(std::uint64_t until, std::uint64_t stack_pointer) {
  if (is_borrower()) return;
  // A child must find the thread attached, or it would attach in the owner's name.
  const ThreadAccess thread(stack_pointer);
  if (loan.lender == 0 || until > loan.until) loan = {.lender = current_tid(), .until = until};
}

void attach_thread() {
  Thread* thread = mixtrace_thread;
  if (thread == &unrecorded_thread || process.epochs_used == 0) return;
  const BlockedSignals blocked;
  mixtrace_thread = &unrecorded_thread;
  if (!ensure_process() || !recorder_listens()) return;
  if (thread == &unattached_thread) {
    thread = start_thread();
  } else if (thread->idle != current_epoch()) {
    thread = continue_forked_thread(*thread);
  }
  if (thread == nullptr) {
    process.control->unrecorded_threads++;
    return;
  }
  thread->latch = kLatchDiverted;  // The next release opens it.
  mixtrace_thread = thread;
}

void forget_parent_threads() {
  Thread* const first = process.threads;
  for (Thread* thread = first; thread != nullptr;) {
    // A handler that forked inside a hook may return to it, so that ring becomes scratch memory.
    drop_ring(*thread, /*keep_address=*/is_at_work(thread->latch));
    thread = thread->next != first ? thread->next : nullptr;
  }
  process.threads = nullptr;
}

bool is_on_signal_stack_above(std::uint64_t stack_pointer, std::uint64_t other) {
  stack_t stack{};
  if (system_call(SYS_sigaltstack, nullptr, &stack) < 0) return false;
  const auto base = reinterpret_cast<std::uint64_t>(stack.ss_sp);
  return stack_pointer - base < stack.ss_size && other < base;
}

Thread* ThreadAccess::acquire_slowly(std::uint64_t resumes_at, std::uint64_t mark,
                                     VforkChild vfork_child) {
  Thread* thread = mixtrace_thread;
  if (thread == &unrecorded_thread) return nullptr;
  const bool forked = thread != &unattached_thread && thread->idle != current_epoch();
  if (loan.lender != 0) {
    if (!forked && is_borrower()) {
      thread = vfork_child == VforkChild::kServed ? state_of_vfork_child(*thread) : nullptr;
      if (thread == nullptr || is_at_work(thread->latch)) return nullptr;
    } else if (forked || resumes_at >= loan.until) {
      forget_vfork_child(*thread);
      loan = {};
    }
  }
  if (is_at_work(thread->latch)) {
    // A handler's own calls are below the hook, unless it has a stack of its own.
    if (resumes_at < thread->latch || is_on_signal_stack_above(resumes_at, thread->latch)) {
      return nullptr;
    }
    thread->latch = mark;
    if (!forked) repair_after_abandoned_hook(*thread);
  }
  if (forked || thread == &unattached_thread) {
    attach_thread();
    thread = mixtrace_thread;
  }
  if (thread->latch == kLatchShut) return nullptr;
  thread->latch = mark;
  follow_pause(*thread);
  return thread;
}

bool has_interrupted_hook() {
  const Thread& thread = *mixtrace_thread;
  return is_at_work(thread.latch) && thread.idle == current_epoch() && !is_borrower();
}

void count_refused_entry() {
  if (has_interrupted_hook())
    mixtrace_thread->ring->interrupted.fetch_add(1, std::memory_order_relaxed);
}

bool is_only_thread() { return &__libc_single_threaded != nullptr && __libc_single_threaded != 0; }

}  // namespace mixtrace::runtime

constinit thread_local mixtrace::runtime::Thread* mixtrace_thread =
    &mixtrace::runtime::unattached_thread;
