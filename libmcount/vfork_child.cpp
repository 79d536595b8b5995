#include "libmcount/vfork_child.h"

#include "libmcount/call_stack.h"
#include "libmcount/event_log.h"
#include "libmcount/frame_chain.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"

namespace mixtrace::runtime {
namespace {

// The calls that an earlier child left open will never return.
void copy_open_calls(const Thread& lender, Thread& child) {
  for (; child.top != &child.root; child.top = child.top->parent) reset_frame(*child.top);
  for (const Frame* call = &lender.root; call != lender.top;) {
    call = call->next;
    Frame* const copy = spare_frame(child);
    if (copy == nullptr) break;
    copy->return_address = call->return_address;
    copy->anchor = call->anchor;
    copy->body = call->body;
    copy->guard = call->guard;
    copy->place = call->place;
    copy->info = call->info;
    copy->kind = call->kind;
    copy->kept = call->kept;
    copy->outer_filter = call->outer_filter;
    copy->restores_filter = call->restores_filter;
    child.top = copy;
  }
  child.filter = lender.filter;
  child.frameless_calls = lender.frameless_calls;
  child.visit_count = 0;
}

bool start_child(Thread& lender, int tid) {
  forget_vfork_child(lender);
  if (lender.vfork_child == nullptr) lender.vfork_child = new_thread();
  if (lender.vfork_child == nullptr) return false;
  Thread& child = *lender.vfork_child;
  const std::uint32_t process_number = introduce_vfork_child();
  if (process_number == 0 || !ask_for_ring(child, process_number)) return false;
  child.tid = tid;
  child.is_vfork_child = true;
  child.until_sample = INT32_MAX;  // No trial of its calls may rest a hook of the parent's.
  child.latch = kLatchDiverted;
  copy_open_calls(lender, child);
  const Ticks now = read_clock();
  append(child, {now, static_cast<std::uint32_t>(tid), RecordKind::kForkedThreadStart});
  log_inherited_calls(child, now);
  return true;
}

}  // namespace

Thread* state_of_vfork_child(Thread& lender) {
  // A child of posix_spawn runs only the C library's code, and on a very small stack.
  if (loan.until != Loan::kNextEvent || lender.latch != kLatchDiverted) return nullptr;
  const int tid = current_tid();
  if (loan.recorded_child == 0 && recorder_listens()) {
    const BlockedSignals blocked;
    loan.recorded_child = tid;
    if (!start_child(lender, tid)) process.control->unrecorded_threads++;
  }
  Thread* const child = lender.vfork_child;
  return loan.recorded_child == tid && child != nullptr && child->ring != nullptr ? child : nullptr;
}

// Its ring was mapped in the memory that the two shared.
void forget_vfork_child(Thread& lender) {
  Thread* const child = lender.vfork_child;
  if (child == nullptr || child->ring == nullptr) return;
  const BlockedSignals blocked;
  if (child->ring != nullptr) drop_ring(*child, /*keep_address=*/false);
  child->ring = nullptr;
}

}  // namespace mixtrace::runtime
