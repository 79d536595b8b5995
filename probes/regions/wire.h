// What the runtime makes of the annotations of include/mixtrace.h, as tallies and records of
// kRegionsTrack. Times are in ticks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/plan.h"
#include "protocol/tracks.h"

namespace mixtrace::protocol {

inline constexpr Track kRegionsTrack{3};
inline constexpr BindingFamily kRegionsBindings{7};

}  // namespace mixtrace::protocol

namespace mixtrace::protocol::regions {

// Each word of this section is a pointer for the runtime to set. A plan lists them as addresses
// of this binding.
inline constexpr char kGateSection[] = "mixtrace_gate";
inline constexpr Binding kGate = binding(kRegionsBindings, 0);

inline constexpr std::uint32_t kMostOpen = 1024;  // In one thread.

// Of a tally, and of its records.
enum Kind : std::uint8_t {
  kRegion,
  kStep,
  kMark,
  kStrayEnd,  // It had nothing to end. Only a tally.
  kCounter,   // Its tally is the whole process's, and has only a name as its key.
  kClock,     // Only a record. It holds its own time in ticks, which dates those in tallies.
};

constexpr EntryType type_of(Kind kind) { return {kRegionsTrack, kind}; }

struct Site {
  TextId name{}, file{};
  std::uint32_t line = 0;

  constexpr TallyKey key() const {
    return {{static_cast<std::uint32_t>(name), static_cast<std::uint32_t>(file), line}};
  }
  static constexpr Site of(const TallyKey& key) {
    return {static_cast<TextId>(key.words[0]), static_cast<TextId>(key.words[1]),
            static_cast<std::uint32_t>(key.words[2])};
  }
};

// The counters of all tallies but a kCounter's. A mark or stray end has only the first.
enum SiteField : std::uint8_t {
  kEntered,
  kEnded,
  kTotal,  // Without the time that an interval of the same name inside it has counted.
  kSum,    // With it.
  kLongest,
  kShortest,   // Inverted, so that 0 means none.
  kOpenSince,  // Of the latest that is open.
  kOpenStep,
  kForgotten,  // To keep within kMostOpen.
};

enum CounterField : std::uint8_t {
  kUpdates,
  kValue,     // The bits of a double.
  kGreatest,  // As ordered_bits().
  kLeast,     // Likewise, but inverted.
  kUpdatedAt,
  kSampledAt,
  kFile,  // Of the first update.
  kLine,
};

// A record's time is that of the beginning.
struct Occurrence {
  Site site;
  std::int32_t tid = 0;   // Another thread may have ended it.
  std::uint32_t row = 0;  // Intervals of one thread and row do not overlap.
  std::uint64_t duration = 0;
  std::uint64_t value = 0;  // A step's number, a counter's bits, or the ticks of a kClock.
};

}  // namespace mixtrace::protocol::regions
