// The runtime's data: a Frame for each open call, a Thread for each thread, and the Process.
// docs/one-call.md shows them at work. The hooks in assembly read the leading fields of Frame and
// Thread, so the assertions at the end pin their offsets.
//
// The files of this folder are the runtime's core, and call each other freely. Its subfolders, the
// probes and the Python bridge are built on top, and the core reaches them only through
// listeners.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "arch/hook_abi/layout.h"
#include "libmcount/system.h"
#include "protocol/filter_machine.h"
#include "protocol/function_table.h"
#include "protocol/messages.h"
#include "protocol/plan.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

using protocol::Record;
using protocol::RecordKind;
using protocol::SiteInfo;
using protocol::Ticks;

struct ContextBuffers;
struct PathCache;
struct Samples;
struct ValueState;
struct WalkMemory;

inline constexpr Ticks kNever = ~Ticks{0};

enum class FrameKind : std::uint8_t {
  kReturning,  // The function returns through the hook, which needs this frame until then.
  kEntryOnly,  // Its return goes unseen, and is inferred from the stack.
  kReported,   // Compiled-in calls report its entry and exit.
};

// Who owns a kReturning frame. Fibers move between threads, so changes are atomic.
enum class FrameStatus : std::uint8_t {
  kInChain,
  kSuspended,   // Out of any chain. Its exit may yet come, on any thread.
  kJumpedOver,  // In its thread's list of those that a longjmp passed.
  kSuperseded,  // Jumped over, and a later call has used its place on the stack.
  kExited,      // Its exit came where it could not be unlinked. Whoever holds it may reuse it.
};

// One call in progress. A thread's frames form a chain: the open calls, then spare frames. Spare
// ones hold the defaults below, so that the fast hooks need not set them.
struct alignas(16) Frame {
  std::uint64_t return_address = 0;  // A Python call has none, and its bridge uses the word.
  // kReturning: the caller's value of the register that points here. Else the stack pointer.
  std::uint64_t anchor = 0;
  std::uint64_t body = 0;  // kReported: the key that its exit will bring.
  // A call whose stack pointer is below this is a callee. 0 sends callees to the slow path.
  std::uint64_t guard = 0;
  Frame* parent = nullptr;
  Frame* next = nullptr;
  SiteInfo info;
  bool is_saved = false;  // It was open at a setjmp or getcontext; see frame_chain.h.
  FrameKind kind = FrameKind::kReturning;
  std::atomic<FrameStatus> status{FrameStatus::kInChain};
  bool kept = true;
  bool restores_filter = false;
  std::uint16_t mark = 0;  // The number of its stub, from 1; 0 if it has none.
  protocol::FilterState outer_filter;
  Samples* samples = nullptr;  // Made for its first read= trigger.

  union {
    std::uint64_t place = 0;  // Unless kReturning: the calls inside it are below this on the stack.
    std::uint64_t context;    // If is_saved; see saved_contexts.h.
  };
  Ticks start_slack = 0;              // See slack_of().
  Ticks trial_start = 0;              // With SiteInfo::kOnTrial.
  std::uint32_t batch = 0;            // Frames that left the chain together share one.
  std::uint32_t entries_outside = 0;  // With SiteInfo::kChecked: those of a sample, up to its own.

  std::uint64_t stack_pointer() const { return kind == FrameKind::kReturning ? guard : anchor; }
};

// How long before its held entry a call may have begun. The fast hooks leave old values in a frame.
inline Ticks slack_of(const Frame& call, const Record& entry) {
  return entry.kind == RecordKind::kEstimatedEntry ? call.start_slack : 0;
}

// A latch holds its thread's `idle` value, one of these, or the stack pointer of a hook at work.
inline constexpr std::uint64_t kLatchDiverted = ~std::uint64_t{0};  // Free, for slow paths only.
inline constexpr std::uint64_t kLatchShut = ~std::uint64_t{1};      // Not recording.
inline constexpr std::uint64_t kLastEpoch = 0xfff;                  // Below any stack.
inline constexpr std::uint64_t kPaused = kLastEpoch + 1;            // In the epoch: see pause.h.

// See ticks/timer.h.
struct Timer {
  protocol::TimerReply perf;
  int perf_tid = 0;  // The thread for which the recorder has started one.
  int posix = 0;
  bool has_posix = false;
  std::uint64_t cpu_accounted = 0, system_accounted = 0;  // By samples, in nanoseconds.
};

// See off_cpu.h.
struct OffCpuMeter {
  Ticks next_reading = kNever;
  std::uint64_t nanos = 0, sleeps = 0;  // At the last reading, from some origin.
};

// What a thread has saved since its last longjmp; see saved_contexts.h.
struct LatestContext {
  std::uint64_t context = 0;
  std::uint64_t stack_pointer = 0;   // 0 if there is none.
  const Frame* innermost = nullptr;  // Of the calls that were open.
  bool has_unmarked_calls = false;   // No look has been through the stack since.
};

// The thread has hopped to a fiber whose stack is known, and has not come back.
struct Visit {
  const Frame* host = nullptr;      // The innermost open call at the hop.
  std::uint64_t host_position = 0;  // Tells it from a later call that has got the same frame.
  std::uint64_t low = 0, high = 0;  // The fiber's stack.
  std::uint64_t left_at = 0;        // Its stack pointer at its latest hop.
};
inline constexpr std::uint32_t kMostVisits = 8;

struct alignas(64) Thread {
  std::uint64_t latch = kLatchShut;
  std::uint64_t idle = 0;  // The epoch in which it got its ring.
  Frame* top = nullptr;
  Record* cursor = nullptr;
  Record* limit = nullptr;
  protocol::RingHeader* ring = nullptr;
  Record* held = nullptr;  // The end of the held calls.
  Ticks last_time = 0;
  Ticks min_duration = 0;
  std::int64_t credit = 0;  // While it lasts, last_time serves as the present; see kFullCredit.
  // Each fast hook counts an entry off, and gives up the one that makes this negative.
  std::int32_t until_sample = protocol::kCallsPerSample / 2;
  std::uint32_t sample_seed = 0;
  Ticks next_look = kNever;  // A wait that ends later than this causes one; see look.h.
  Ticks waited = 0;          // In timed system calls, since the last look.

  protocol::FilterState filter;
  int tid = 0;
  std::uint32_t chain_length = 0;
  std::uint32_t last_setjmp = 0;
  std::uint32_t frameless_calls = 0;  // Open kReported calls beyond the depth limit.
  Frame* free_frames = nullptr;
  Frame* retired = nullptr;  // The newest of a circle; see frame_chain.h.
  std::uint64_t retired_weight = 0;
  LatestContext latest_context;
  ContextBuffers* context_buffers = nullptr;
  Frame** jumped_over = nullptr;          // Hash buckets, by stack pointer.
  struct StagedRecord* staged = nullptr;  // What waits with the held calls; see event_log.cpp.
  std::uint32_t staged_count = 0;
  void* signal_stack = nullptr;
  ValueState* values = nullptr;
  PathCache* paths = nullptr;
  WalkMemory* walk_memory = nullptr;
  Timer timer;
  OffCpuMeter off_cpu;
  Ticks last_look = 0;       // Each call of a resting function that was open then has been marked.
  Ticks last_dating = 0;     // Each dozing call that was open then has its start.
  Ticks waited_earlier = 0;  // The part of `waited` before the latest wait.
  std::uint64_t cpu_at_last_look = 0;
  bool is_look_due = false, was_last_look_lost = false;
  bool is_paused = false;  // It has followed the process into a pause.
  bool is_vfork_child = false;
  Thread* vfork_child = nullptr;  // Serves one child after another.
  Visit visits[kMostVisits];      // Outermost first.
  std::uint32_t visit_count = 0;
  void* of_track[protocol::kTrackLimit] = {};  // For each probe to use as it likes.
  Thread* next = nullptr;                      // All threads of a process form a circle.
  Frame root;
};

// Zero in a forked child, however it was forked.
struct ForkPage {
  std::atomic<std::uint64_t> epoch;
  Lock process_lock;
  Lock module_lock;
  Lock label_lock;
  Lock memory_lock;
  Lock python_lock;
  Lock ledger_lock;
  Lock mapping_lock;
  Lock ring_lock;
  char* last_ring;  // The recorder's last too, or null. See protocol::RingPlace.
  std::atomic<protocol::LedgerHeader*> ledger;
  std::atomic<void*> of_track[protocol::kTrackLimit];  // For each probe to use as it likes.
};

struct Process {
  protocol::Settings settings;  // `process` is 0 while nothing is recorded.
  protocol::ControlPage* control = nullptr;
  const protocol::FunctionTable* functions = nullptr;  // Null if no option needs it.
  std::uint64_t epochs_used = 0;
  Thread* threads = nullptr;
  std::uint64_t vdso = 0;
  int pid = 0;
  bool is_paused = false;
  bool takes_ticks = false;  // Our handler is in place.
  std::atomic<bool> hooks_rest{false};
  std::atomic<bool> is_annotated{false};
  // As ControlPage::tracing_order, but after this process's own triggers.
  std::atomic<std::uint32_t> tracing{0};
};
extern constinit Process process;

// Storage that lasts as long as the process, zeroed and aligned to 64; or null.
void* allocate(std::size_t size);

static_assert(offsetof(Thread, latch) == MIXTRACE_THREAD_LATCH);
static_assert(offsetof(Thread, idle) == MIXTRACE_THREAD_IDLE);
static_assert(offsetof(Thread, top) == MIXTRACE_THREAD_TOP);
static_assert(offsetof(Thread, cursor) == MIXTRACE_THREAD_CURSOR);
static_assert(offsetof(Thread, limit) == MIXTRACE_THREAD_LIMIT);
static_assert(offsetof(Thread, ring) == MIXTRACE_THREAD_RING);
static_assert(offsetof(Thread, held) == MIXTRACE_THREAD_HELD);
static_assert(offsetof(Thread, last_time) == MIXTRACE_THREAD_LAST_TIME);
static_assert(offsetof(Thread, min_duration) == MIXTRACE_THREAD_MIN_DURATION);
static_assert(offsetof(Thread, credit) == MIXTRACE_THREAD_CREDIT);
static_assert(offsetof(Thread, until_sample) == MIXTRACE_THREAD_UNTIL_SAMPLE);
static_assert(offsetof(Thread, next_look) == MIXTRACE_THREAD_NEXT_LOOK);
static_assert(offsetof(Thread, waited) == MIXTRACE_THREAD_WAITED);
static_assert(offsetof(protocol::RingHeader, wait.since) == MIXTRACE_WAIT_SINCE);
static_assert(offsetof(protocol::RingHeader, wait.overwritten) == MIXTRACE_WAIT_OVERWRITTEN);
static_assert(offsetof(protocol::RingHeader, wait.program_counter) == MIXTRACE_WAIT_REGISTERS);
static_assert(offsetof(Frame, return_address) == MIXTRACE_FRAME_RETURN);
static_assert(offsetof(Frame, anchor) == MIXTRACE_FRAME_ANCHOR);
static_assert(offsetof(Frame, body) == MIXTRACE_FRAME_BODY);
static_assert(offsetof(Frame, guard) == MIXTRACE_FRAME_GUARD);
static_assert(offsetof(Frame, parent) == MIXTRACE_FRAME_PARENT);
static_assert(offsetof(Frame, next) == MIXTRACE_FRAME_NEXT);
static_assert(offsetof(Frame, info) == MIXTRACE_FRAME_INFO);
static_assert(offsetof(Frame, info) + offsetof(SiteInfo, quietness) == MIXTRACE_FRAME_QUIETNESS);
static_assert(offsetof(Frame, is_saved) == MIXTRACE_FRAME_IS_SAVED);
static_assert(MIXTRACE_MARK_COUNT <= UINT16_MAX);
static_assert(offsetof(SiteInfo, merged) == 6, "The hooks store a SiteInfo as a held entry.");
static_assert(protocol::kFullCredit == MIXTRACE_FULL_CREDIT);
static_assert(protocol::kLoudCost == MIXTRACE_LOUD_COST);
static_assert(offsetof(protocol::Site, body) == MIXTRACE_SITE_BODY);
static_assert(offsetof(protocol::Site, info) == MIXTRACE_SITE_INFO);
static_assert(MIXTRACE_SITE_INFO + offsetof(SiteInfo, quietness) == MIXTRACE_SITE_QUIETNESS);
static_assert(offsetof(protocol::RingHeader, head) == 0 && offsetof(ForkPage, epoch) == 0);
static_assert(static_cast<int>(RecordKind::kExit) == MIXTRACE_RECORD_EXIT);

}  // namespace mixtrace::runtime

// The hooks name these.
extern "C" {
struct alignas(mixtrace::machine::kLargestPageSize) MixtraceForkPage : mixtrace::runtime::ForkPage {
};
extern constinit MixtraceForkPage mixtrace_fork_page;
extern constinit std::atomic<bool> mixtrace_counter_may_fault;  // See cycle_counter.h.
extern constinit thread_local mixtrace::runtime::Thread* mixtrace_thread;
}

namespace mixtrace::runtime {
inline std::uint64_t current_epoch() { return mixtrace_fork_page.epoch & kLastEpoch; }
}  // namespace mixtrace::runtime
#pragma GCC visibility pop
