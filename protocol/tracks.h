// How probes hand their findings to the recorder. A *track* is the data of one probe.
//
// A program may call malloc a billion times, and a record for each call would flood the trace. So
// each process shares a *ledger* with the recorder: a piece of memory with counters, called
// *tallies*, to which probes add in place. The recorder copies them into the trace now and then,
// and can still read them after the process is killed.
//
//   LedgerHeader | tallies: Tally[] | call paths: PathStep[] | texts
//
// A tally is found by its type, call path, thread and key. For example, the I/O probe has one for
// "writes to file 7 by thread 1234 under main > save", which counts calls, bytes and time.
//
// A finding that needs a time of its own goes through the thread's ring instead, as a *track
// record*.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mixtrace::protocol {

// Each probe's wire.h takes a number below kTrackLimit. It is stored in traces, so it never
// changes.
enum class Track : std::uint8_t {};
inline constexpr int kTrackLimit = 8;

struct TrackSet {
  std::uint32_t bits = 0;

  constexpr bool any() const { return bits != 0; }
  constexpr bool has(Track track) const { return (bits >> static_cast<int>(track) & 1) != 0; }
  constexpr void add(Track track) { bits |= 1U << static_cast<int>(track); }
};

// Both are numbered by process. 0 is the empty one.
enum class PathId : std::uint32_t {};
enum class TextId : std::uint32_t {};

// Each track numbers its kinds of tallies and of records as it likes.
struct EntryType {
  Track track{};
  std::uint8_t kind = 0;

  friend constexpr bool operator==(EntryType, EntryType) = default;
};

// What tells tallies of one type, path and thread apart.
struct TallyKey {
  std::uint64_t words[4] = {};

  friend constexpr bool operator==(const TallyKey& a, const TallyKey& b) {
    return a.words[0] == b.words[0] && a.words[1] == b.words[1] && a.words[2] == b.words[2] &&
           a.words[3] == b.words[3];
  }
};

inline constexpr std::size_t kTallyCounters = 10;

struct alignas(64) Tally {
  std::atomic<std::uint32_t> is_ready;  // The fields up to `counters` are set, and never change.
  EntryType type;
  PathId path;
  std::int32_t tid;  // 0 if it is the whole process's.
  TallyKey key;
  std::atomic<std::uint64_t> counters[kTallyCounters];

  // Returns the new value.
  std::uint64_t add(std::size_t counter, std::uint64_t amount) {
    return counters[counter].fetch_add(amount, std::memory_order_relaxed) + amount;
  }
  std::uint64_t get(std::size_t counter) const {
    return counters[counter].load(std::memory_order_relaxed);
  }
  void raise_to(std::size_t counter, std::uint64_t value) {
    std::uint64_t old = get(counter);
    while (old < value && !counters[counter].compare_exchange_weak(old, value)) {
    }
  }
};
static_assert(sizeof(Tally) == 128);

// A path is its parent's and one more call. The parent has the lower id.
struct PathStep {
  PathId parent;
  std::uint32_t function;
};

inline constexpr std::uint32_t kLongestText = 4096;

struct alignas(64) LedgerHeader {
  std::atomic<std::uint32_t> tallies_taken;  // Not all are ready, and it may pass the capacity.
  std::atomic<std::uint32_t> text_bytes;     // A text is its size in 4 bytes, then its bytes.
  std::atomic<std::uint32_t> overflowed;     // Some path, text or tally found no room.
  std::atomic<std::uint32_t> unknown_code;   // Some question about code went unanswered.
  std::atomic<std::uint64_t> missed;         // Operations of handlers that interrupted a hook.
};

struct LedgerShape {
  std::uint32_t tallies = 0;
  std::uint64_t ticks_per_millisecond = 0;

  constexpr std::uint32_t paths() const { return 4 * tallies; }
  constexpr std::uint32_t text_bytes() const { return 32 * tallies; }
  constexpr std::size_t tallies_offset() const { return sizeof(LedgerHeader); }
  constexpr std::size_t paths_offset() const { return tallies_offset() + tallies * sizeof(Tally); }
  constexpr std::size_t texts_offset() const { return paths_offset() + paths() * sizeof(PathStep); }
  constexpr std::size_t bytes() const { return texts_offset() + text_bytes(); }
};

// The start of a track record's bytes in the ring.
struct TrackRecordHead {
  PathId path{};
  EntryType type;
  std::uint16_t is_lasting = 0;  // --max-size keeps it.
  std::uint32_t padding = 0;     // To a whole kBytes record.
};

}  // namespace mixtrace::protocol
