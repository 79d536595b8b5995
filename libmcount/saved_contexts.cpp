#include "libmcount/saved_contexts.h"

#include <new>

#include "libmcount/frame_chain.h"

namespace mixtrace::runtime {

struct ContextBuffer {
  std::uint64_t address = 0;
  ContextBuffer* next = nullptr;
  std::atomic<std::uint16_t> fillings{0};
};

struct ContextBuffers {
  static constexpr std::size_t kBuckets = 2048, kPerBlock = 128;

  ContextBuffer* buckets[kBuckets];
  ContextBuffer *unused, *unused_end;
};

namespace {

// A context is the address of its ContextBuffer, above the count of fillings. 0 is an unknown one.
constexpr int kFillingBits = 16;

// A buffer that is a local variable gets copied with the stack, so its address tells nothing. But a
// coroutine jumps away from a context that it has only just saved, which other programs seldom do.
// Such calls all count as in this buffer, unless so many have been left that it must be a habit.
constinit ContextBuffer left_at_once;
constexpr std::uint64_t kMostLeftAtOnce = 1 << 20;
constinit std::atomic<std::uint64_t> calls_left_at_once{0};

std::uint64_t context_in(const ContextBuffer& buffer, std::uint16_t filling) {
  return reinterpret_cast<std::uint64_t>(&buffer) << kFillingBits | filling;
}

ContextBuffer* find_buffer(Thread& thread, std::uint64_t address) {
  if (thread.context_buffers == nullptr)
    thread.context_buffers = static_cast<ContextBuffers*>(allocate(sizeof(ContextBuffers)));
  if (thread.context_buffers == nullptr) return nullptr;
  ContextBuffers& all = *thread.context_buffers;
  ContextBuffer*& bucket = all.buckets[address / 8 % (ContextBuffers::kBuckets - 1)];
  for (ContextBuffer* known = bucket; known != nullptr; known = known->next) {
    if (known->address == address) return known;
  }
  const BlockedSignals blocked;
  if (all.unused == all.unused_end) {
    void* const block = allocate(ContextBuffers::kPerBlock * sizeof(ContextBuffer));
    if (block == nullptr) return nullptr;
    all.unused = static_cast<ContextBuffer*>(block);
    all.unused_end = all.unused + ContextBuffers::kPerBlock;
  }
  return bucket = new (all.unused++) ContextBuffer{address, bucket};
}

void save(Frame& frame, std::uint64_t context) {
  if (frame.kind != FrameKind::kReturning || (frame.is_saved && is_in_lasting_context(frame)))
    return;
  frame.context = context;
  frame.is_saved = true;
}

}  // namespace

void note_saved_context(Thread& thread, std::uint64_t buffer, std::uint64_t stack_pointer) {
  const Frame* innermost = thread.top;
  while (innermost->kind != FrameKind::kReturning) innermost = innermost->parent;
  if (innermost == &thread.root && !process.hooks_rest) return;
  const bool is_local = buffer >= stack_pointer && buffer < innermost->guard;
  ContextBuffer* const known = is_local ? nullptr : find_buffer(thread, buffer);
  thread.latest_context = {.context = known != nullptr ? context_in(*known, ++known->fillings) : 0,
                           .stack_pointer = stack_pointer,
                           .innermost = innermost,
                           .has_unmarked_calls = true};
  for (Frame* frame = thread.top; frame != &thread.root; frame = frame->parent)
    save(*frame, thread.latest_context.context);
}

void note_jump(Thread& thread, std::uint64_t target) {
  const LatestContext latest = thread.latest_context;
  thread.latest_context = {};
  if (latest.stack_pointer == 0 || latest.context != 0 || program_copies_stacks()) return;
  // A jump to the context itself arrives just above the entry of its setjmp.
  if (target - latest.stack_pointer <= sizeof(void*)) return;
  if (latest.innermost->status != FrameStatus::kInChain) return;  // The context is out of date.
  for (Frame* frame = thread.top; frame != &thread.root; frame = frame->parent) {
    if (!frame->is_saved || is_in_lasting_context(*frame)) continue;
    frame->context = context_in(left_at_once, 0);
    if (++calls_left_at_once == kMostLeftAtOnce) left_at_once.fillings = 1;
  }
}

void save_if_due(const Thread& thread, Frame& frame) {
  const LatestContext& latest = thread.latest_context;
  if (latest.has_unmarked_calls && frame.guard > latest.stack_pointer) save(frame, latest.context);
}

bool is_in_lasting_context(const Frame& frame) {
  const auto* const buffer = reinterpret_cast<const ContextBuffer*>(frame.context >> kFillingBits);
  return buffer != nullptr && buffer->fillings == static_cast<std::uint16_t>(frame.context);
}

}  // namespace mixtrace::runtime
