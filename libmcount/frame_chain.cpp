#include "libmcount/frame_chain.h"

#include <new>

#include "libmcount/marks.h"
#include "libmcount/saved_contexts.h"

namespace mixtrace::runtime {
namespace {

constexpr std::size_t kFramesPerBlock = 48;
constexpr std::size_t kBucketCount = 512;

// Retired frames may weigh this much in all, and a thread's own at least the second. A frame weighs
// 1, or more if it holds one of the few marks.
constexpr std::uint64_t kMostRetired = 65536, kFewestRetired = 1024, kWeightOfMark = 64;

constinit std::atomic<std::uint32_t> batches{0};
constinit std::atomic<std::uint64_t> all_retired_weight{0};
constinit std::atomic<bool> superseded_calls_return{false}, calls_return_again{false};

bool change_status(Frame& frame, FrameStatus from, FrameStatus to) {
  return frame.status.compare_exchange_strong(from, to);
}

void free_frame(Thread& thread, Frame& frame) {
  reset_frame(frame);
  frame.next = thread.free_frames;
  order_for_signals();
  thread.free_frames = &frame;
}

std::uint64_t weight_of(const Frame& frame) { return frame.mark != 0 ? kWeightOfMark : 1; }

// Frees the thread's oldest retired frame, or makes it the newest if its exit may yet come.
void review_oldest_retired(Thread& thread) {
  Frame& oldest = *thread.retired->next;
  if (is_in_lasting_context(oldest) ||
      (oldest.status != FrameStatus::kExited && superseded_calls_return)) {
    thread.retired = &oldest;
    return;
  }
  thread.retired_weight -= weight_of(oldest);
  all_retired_weight -= weight_of(oldest);
  thread.retired->next = oldest.next;
  order_for_signals();
  release_mark(oldest);
  free_frame(thread, oldest);
}

void retire(Thread& thread, Frame& frame) {
  change_status(frame, FrameStatus::kJumpedOver, FrameStatus::kSuperseded);
  if (calls_return_again) return;  // Nothing tells when the program has dropped its last copy.
  frame.next = thread.retired != nullptr ? thread.retired->next : &frame;
  order_for_signals();
  if (thread.retired != nullptr) thread.retired->next = &frame;
  thread.retired = &frame;
  thread.retired_weight += weight_of(frame);
  all_retired_weight += weight_of(frame);
  for (std::uint64_t reviews = 2 * weight_of(frame);
       reviews > 0 && all_retired_weight > kMostRetired && thread.retired_weight > kFewestRetired;
       reviews--) {
    review_oldest_retired(thread);
  }
}

// For a frame that is in no chain, and whose call is over unless the stack has been copied.
void discard(Thread& thread, Frame& frame) {
  if (frame.is_saved) return retire(thread, frame);
  free_frame(thread, frame);
}

Frame* new_frame(Thread& thread) {
  if (thread.free_frames == nullptr) {
    auto* block = static_cast<Frame*>(allocate(kFramesPerBlock * sizeof(Frame)));
    if (block == nullptr) return nullptr;
    for (std::size_t i = kFramesPerBlock; i-- > 0;) free_frame(thread, *new (block + i) Frame);
  }
  Frame* frame = thread.free_frames;
  thread.free_frames = frame->next;
  order_for_signals();
  frame->next = nullptr;
  return frame;
}

// Puts `replacement` in the place of the spare frame. Null ends the chain there.
void replace_spare(Thread& thread, Frame* replacement) {
  Frame* const rest = thread.top->next->next;
  thread.top->next = nullptr;  // Should we be cut short, the chain is only shorter.
  order_for_signals();
  if (replacement == nullptr) return;
  replacement->parent = thread.top;
  replacement->next = rest;
  if (rest != nullptr) rest->parent = replacement;
  order_for_signals();
  thread.top->next = replacement;
}

// Programs also hop between fibers by longjmp, so a frame that one passes over may still be alive.
// It is dead once a later call has used the same place on the stack.
void keep_jumped_over(Thread& thread, Frame& frame) {
  if (thread.jumped_over == nullptr) {
    thread.jumped_over = static_cast<Frame**>(allocate(kBucketCount * sizeof(void*)));
    if (thread.jumped_over == nullptr) return;
  }
  Frame*& bucket = thread.jumped_over[frame.guard / 16 % kBucketCount];
  for (Frame** link = &bucket; *link != nullptr;) {
    Frame& older = **link;
    if (older.status == FrameStatus::kExited ||
        (older.guard == frame.guard && older.batch != frame.batch)) {
      *link = older.next;
      order_for_signals();
      discard(thread, older);
    } else {
      link = &older.next;
    }
  }
  frame.next = bucket;
  order_for_signals();
  bucket = &frame;
}

}  // namespace

Frame* extend_chain(Thread& thread) {
  if (thread.chain_length >= process.settings.ring.max_stack) return nullptr;
  Frame* frame = new_frame(thread);
  if (frame == nullptr) return nullptr;
  frame->parent = thread.top;
  thread.chain_length++;
  order_for_signals();
  thread.top->next = frame;
  return frame;
}

void retire_spare(Thread& thread) {
  Frame& frame = *thread.top->next;
  replace_spare(thread, new_frame(thread));
  frame.parent = nullptr;
  frame.status = FrameStatus::kExited;
  retire(thread, frame);
}

bool program_copies_stacks() { return superseded_calls_return || calls_return_again; }

Departure::Departure(Thread& thread, FrameStatus status)
    : thread_(thread), status_(status), batch_(++batches) {}

void Departure::remove_top() {
  Frame& frame = *thread_.top;
  thread_.top = frame.parent;
  order_for_signals();
  if (frame.kind != FrameKind::kReturning) {
    reset_frame(frame);
    return;
  }
  replace_spare(thread_, new_frame(thread_));
  frame.parent = nullptr;
  frame.batch = batch_;
  if (!change_status(frame, FrameStatus::kInChain, status_)) {
    discard(thread_, frame);  // It has exited on another thread.
  } else if (status_ == FrameStatus::kJumpedOver) {
    keep_jumped_over(thread_, frame);
  } else {
    // Another thread may have claimed the inner frame by now, and then it is no longer ours.
    if (inner_ != nullptr && change_status(*inner_, status_, FrameStatus::kInChain)) {
      if (inner_->batch == batch_) inner_->parent = &frame;
      if (!change_status(*inner_, FrameStatus::kInChain, status_)) discard(thread_, *inner_);
    }
    inner_ = &frame;
  }
}

Frame* claim_suspended(Frame& frame) {
  if (!change_status(frame, FrameStatus::kSuspended, FrameStatus::kInChain)) return nullptr;
  frame.next = nullptr;
  Frame* outermost = &frame;
  for (Frame* caller = frame.parent; caller != nullptr; caller = caller->parent) {
    // The caller may have exited first, and its frame may serve another call by now.
    if (caller->batch != frame.batch || caller->guard < outermost->guard ||
        !change_status(*caller, FrameStatus::kSuspended, FrameStatus::kInChain)) {
      break;
    }
    caller->next = outermost;
    outermost = caller;
  }
  return outermost;
}

bool reinsert(Thread& thread, Frame& frame) {
  Frame* spare = spare_frame(thread);
  if (spare == nullptr) {
    frame.parent = nullptr;
    if (!change_status(frame, FrameStatus::kInChain, FrameStatus::kSuspended))
      discard(thread, frame);
    return false;
  }
  replace_spare(thread, &frame);
  free_frame(thread, *spare);
  return true;
}

void open_spare_inside(Thread& thread, Frame& caller) {
  Frame& frame = *thread.top->next;
  if (&caller == thread.top) {
    thread.top = &frame;
    return;
  }
  thread.top->next = frame.next;
  if (frame.next != nullptr) frame.next->parent = thread.top;
  frame.parent = &caller;
  frame.next = caller.next;
  frame.next->parent = &frame;
  caller.next = &frame;
}

void leave_to_owner(Frame& frame) {
  const FrameStatus old = frame.status.exchange(FrameStatus::kExited);
  if (old == FrameStatus::kSuperseded) superseded_calls_return = true;
  if (old == FrameStatus::kExited) calls_return_again = true;
}

}  // namespace mixtrace::runtime
