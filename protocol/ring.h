// The memory that one traced thread shares with the recorder: a header, the calls that a time
// filter holds back, and a ring of records.
//
// There is one writer (the thread) and one reader (the recorder, in another process). Records
// between tail and head are whole and do not change, so a writer killed at any instruction leaves
// a readable ring. One record always stays free, so that head == tail means empty. The traced
// program can scribble on all of this, so the reader checks what it loads.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "protocol/cost_samples.h"
#include "protocol/filter_machine.h"

namespace mixtrace::protocol {

using Ticks = std::uint64_t;

enum class RecordKind : std::uint32_t {
  kEntry,
  kResumedEntry,
  kInheritedEntry,
  kUnrecordedEntry,
  kExit,
  kEstimatedExit,
  kAbandonedExit,
  kUnrecordedExit,
  kLanding,
  kThreadStart,  // The ring passes to the thread `value`; its earlier owner has ended.
  kForkedThreadStart,
  kDepth,           // A hook was cut short. Only the outermost `value` logged calls are open.
  kMarker,          // An instant event, named by the function `value`.
  kEstimatedEntry,  // Of a marked call, which began at about this time.
  // Bytes travel in kBytes records, which the record that uses them follows. So bytes from a writer
  // that was cut short mislead nobody. `value` is then a BytesTag.
  kBytes,
  kAttachment,  // They go with the next entry, exit or marker.
  kSample,      // They are a sample; see protocol/samples.h.
  kThreadName,  // They are a ThreadName.
  kTrack,       // They are a track record; see protocol/tracks.h.
  // An MpiRecord, to which no filter applies: see trace/mpi/ring.h.
  kMpiPeer,
  kMpiSize,
  kMpiRequest,
  kMpi,
};

struct Record {
  Ticks time;
  std::uint32_t value;  // The function, in entries and landings.
  RecordKind kind;
};
static_assert(sizeof(Record) == 16);

// An entry has its SiteInfo::merged in the third byte of its kind, and each of those calls gets an
// exit. The fourth byte of a held entry means nothing.
constexpr RecordKind with_merged(RecordKind kind, std::uint32_t merged) {
  return RecordKind{static_cast<std::uint32_t>(kind) | merged << 16};
}
constexpr std::uint32_t merged_in(RecordKind kind) {
  return static_cast<std::uint32_t>(kind) >> 16 & 0xff;
}
constexpr std::uint32_t quietness_in(RecordKind kind) {
  return static_cast<std::uint32_t>(kind) >> 24;
}
constexpr RecordKind plain(RecordKind kind) {
  return RecordKind{static_cast<std::uint32_t>(kind) & 0xffff};
}

inline constexpr std::uint32_t kBytesPerRecord = 12;  // In `time` and `value`.
inline constexpr std::uint32_t kMostBytes = 65535;

struct BytesTag {
  std::uint16_t type;  // Its meaning depends on the record's kind.
  std::uint16_t size;
};

struct ThreadName {
  std::int32_t tid = 0;  // Of any thread of the process; 0 for the name that this one starts with.
  char text[16] = {};
};

// Under a time filter an entry waits in an array, outermost first, until its call proves slow. A
// value of 0 ends the array. These stand in for a time there:
inline constexpr Ticks kNotStamped = 0;  // A wrapper, which takes the next time that is read.
inline constexpr Ticks kLogged = 1;      // The entry has gone to the ring.

// The system call that a thread is in, if it is a timed one.
struct Wait {
  std::atomic<Ticks> since;   // 0 outside. The rest is valid while this stays the same.
  std::uint64_t overwritten;  // The input that its result replaces.
  std::uint64_t program_counter, stack_pointer, frame_pointer, anchor, link;
};

struct RingHeader {
  // Written by the thread. The head is an address in its own address space, as that saves the hook
  // an instruction; `records_address` turns it into an index.
  alignas(64) std::atomic<std::uint64_t> head;
  Wait wait;
  alignas(64) std::atomic<std::uint64_t> records_address;
  std::atomic<std::uint64_t> too_deep;     // Calls beyond --max-stack.
  std::atomic<std::uint64_t> interrupted;  // Calls by signal handlers that arrived inside a hook.
  std::atomic<std::uint64_t> ticks;
  std::atomic<std::uint64_t> blind_ticks;  // While hooks rested, they could mark nothing.
  std::atomic<std::uint32_t> waiting;      // The thread sleeps on `tail`.
  CostSamples costs;
  // Written by the recorder.
  alignas(64) std::atomic<std::uint32_t> tail;
};

struct RingShape {
  std::uint32_t max_stack = 0;
  std::uint32_t capacity = 0;  // In records.

  // The held calls have a sentinel at either end.
  constexpr std::size_t held_offset() const { return sizeof(RingHeader) + sizeof(Record); }
  constexpr std::size_t records_offset() const {
    return (held_offset() + (max_stack + 1) * sizeof(Record) + 63) & ~std::size_t{63};
  }
  constexpr std::size_t bytes() const { return records_offset() + capacity * sizeof(Record); }
  // The writer rings the doorbell each time it has filled this many.
  constexpr std::uint32_t stride() const { return capacity / 4; }
};

// How many records the writer may store from index `head` on, without wrapping or passing a
// multiple of the stride. Acquire pairs with consume(): the reader has done with them.
inline std::uint32_t writable(const RingHeader& ring, RingShape shape, std::uint32_t head) {
  const std::uint32_t tail = ring.tail.load(std::memory_order_acquire);
  const std::uint32_t free = (tail + shape.capacity - head - 1) % shape.capacity;
  const std::uint32_t to_mark = shape.stride() - head % shape.stride();
  return free < to_mark ? free : to_mark;
}

// Release pairs with readable(): who sees the head sees the records before it.
inline void publish(RingHeader& ring, const Record* end) {
  ring.head.store(reinterpret_cast<std::uint64_t>(end), std::memory_order_release);
}

inline constexpr std::uint32_t kDamagedRing = ~std::uint32_t{0};

// How many records wait from index `tail` on, wrapping round; or kDamagedRing.
inline std::uint32_t readable(const RingHeader& ring, RingShape shape, std::uint32_t tail) {
  const std::uint64_t head = ring.head.load(std::memory_order_acquire);
  if (head == 0) return 0;  // Nothing has been published yet.
  const std::uint64_t offset = head - ring.records_address.load(std::memory_order_relaxed);
  if (offset % sizeof(Record) != 0 || offset / sizeof(Record) > shape.capacity) return kDamagedRing;
  return (offset / sizeof(Record) + shape.capacity - tail) % shape.capacity;
}

// Returns whether the writer must be woken. Sequential consistency orders this against the
// writer's "set waiting, then look at the tail".
inline bool consume(RingHeader& ring, std::uint32_t new_tail) {
  ring.tail.store(new_tail);
  return ring.waiting.load() != 0;
}

// FilterSettings that the recorder may change while they are read. Each field stands alone.
class SharedFilterSettings {
 public:
  FilterSettings load() const {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    return {max_depth_.load(kRelaxed),    min_size_.load(kRelaxed),
            min_duration_.load(kRelaxed), has_selection_.load(kRelaxed),
            has_callers_.load(kRelaxed),  has_locations_.load(kRelaxed)};
  }
  void store(const FilterSettings& settings) {
    max_depth_ = settings.max_depth;
    min_size_ = settings.min_size;
    min_duration_ = settings.min_duration;
    has_selection_ = settings.has_selection;
    has_callers_ = settings.has_callers;
    has_locations_ = settings.has_locations;
  }

 private:
  std::atomic<std::uint32_t> max_depth_, min_size_;
  std::atomic<std::uint64_t> min_duration_;
  std::atomic<bool> has_selection_, has_callers_, has_locations_;
};

// One page that the recorder shares with every traced process.
struct ControlPage {
  // A robust pthread mutex that the recorder holds for life. Its first word is the futex, in which
  // the kernel sets FUTEX_OWNER_DIED.
  alignas(64) std::atomic<std::uint32_t> life[16];
  alignas(64) std::atomic<std::uint32_t> doorbell;   // A futex: some ring is filling up.
  std::atomic<std::uint32_t> unrecorded_threads;     // They could get no ring.
  std::atomic<std::uint32_t> memory_sharers;         // Children of clone that stay unrecorded.
  std::atomic<std::uint32_t> unplanned_loads;        // Requests for plans that failed.
  std::atomic<std::uint32_t> unnamed_python_calls;   // The request for a name failed.
  std::atomic<std::uint32_t> untracked_processes;    // They could get no ledger.
  std::atomic<std::uint32_t> threads_without_ticks;  // For some time, or with too few.
  std::atomic<std::uint64_t> rested_hooks;
  std::atomic<std::uint64_t> nanos_in_requests;  // Summed over threads, as is the next.
  std::atomic<std::uint64_t> nanos_at_full_rings;
  alignas(64) std::atomic<std::uint32_t> stopped;  // The recorder wants no more events.
  std::atomic<std::uint32_t> finished;             // By a trigger: tracing is off for good.
  // Twice the number of orders to toggle tracing, the first included, plus 1 if the last said on.
  std::atomic<std::uint32_t> tracing_order;
  SharedFilterSettings filters;
  std::atomic<std::uint64_t> tick_period;  // Of perf's timers, in nanoseconds.
};

}  // namespace mixtrace::protocol
