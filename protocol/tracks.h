// What --track asks for, and how its probes hand their findings to the recorder.
//
// Each process shares one *ledger* with the recorder: call paths, texts, and tallies, which are
// counters that probes add to in place. So a trace does not grow with the number of operations, and
// the totals are there after the process is killed. What needs a time goes through the thread's
// ring, as a *track record*.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mixtrace::protocol {

// Regions need no option: the program itself asks for them.
enum class Track : std::uint8_t { kMemory, kIo, kAsync, kRegions, kCount };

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

struct CodeQuestion {
  enum Topic : std::uint64_t {
    kReturnAddress,
    kFunction,
    kInlinedCall,            // By a CodeInfo::inlined.
    kSourceOfReturnAddress,  // The answer is a SourceAnswer and the file's name.
  };
  Topic topic = kReturnAddress;
  std::uint64_t subject = 0;
};

// Of a function, of the one that a return address leads to, or of one that is inlined.
struct CodeInfo {
  enum Flag : std::uint16_t {
    kTraced = 1 << 0,       // Its calls have frames.
    kLibraryCall = 1 << 1,  // Of a function id only.
    kProbed = 1 << 2,       // It has a stand-in.
    kPlumbing = 1 << 3,     // It acts for its caller, as std::allocator and strdup do.
    kHidden = 1 << 4,       // No path shows it. `function` stands for its whole module.
    kInterpreter = 1 << 5,
    kAllocator = 1 << 6,  // Its module is nothing but an allocator, such as jemalloc.
    // The rest is how to get to its caller.
    kCanUnwind = 1 << 7,
    kFromFramePointer = 1 << 8,  // Else the frame's address follows from the stack pointer.
    kSavesFramePointer = 1 << 9,
  };
  std::uint64_t module = 0;     // Its dynamic address; 0 if it is unknown.
  std::uint64_t name_hash = 0;  // Equal for functions that reports show under one name.
  std::uint32_t function = 0;
  std::uint32_t merged_callee = 0;
  // The innermost inlined call around the return address, around the function's merged call, or
  // around this inlined call. 0 if there is none.
  std::uint32_t inlined = 0;
  std::int32_t frame_offset = 0;
  std::int32_t return_offset = 0, frame_pointer_offset = 0;  // From the frame's address.
  std::uint16_t flags = 0;

  constexpr bool has(int flag) const { return (flags & flag) != 0; }
};

struct SourceAnswer {
  std::uint64_t module = 0;
  std::uint32_t line = 0;
  std::uint32_t file_size = 0;  // At most kLongestText.
};

}  // namespace mixtrace::protocol
