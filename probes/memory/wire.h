// What the probe of --track=mem stands in for, and what it reports.
#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/plan.h"
#include "protocol/tracks.h"

namespace mixtrace::protocol {

inline constexpr Track kMemoryTrack{0};
inline constexpr BindingFamily kMemoryBindings{4};

}  // namespace mixtrace::protocol

namespace mixtrace::protocol::memory {

// How a function takes its arguments. Those after the ones named here are passed on unread.
enum class Shape : std::uint8_t {
  kMalloc,         // (size), as operator new too
  kFree,           // (block)
  kCalloc,         // (count, size)
  kRealloc,        // (block, size)
  kMemalign,       // (alignment, size)
  kPosixMemalign,  // (&block, alignment, size)
  kResize,         // (block, size), in place. Gives the size that the block then has.
  kSbrk,
  kMmap,
  kMunmap,
  kMremap,
  kCount,
};

// A process may have several allocators, so each shape has a number of stand-ins. The planner gives
// each function the next that is free.
inline constexpr std::uint32_t kSlotsOfShape[] = {64, 64, 8, 12, 12, 8, 2, 4, 4, 4, 4};

constexpr std::uint32_t first_slot(Shape shape) {
  std::uint32_t first = 0;
  for (int earlier = 0; earlier < static_cast<int>(shape); earlier++)
    first += kSlotsOfShape[earlier];
  return first;
}
inline constexpr std::uint32_t kSlotCount = first_slot(Shape::kCount);

constexpr Shape shape_of(std::uint32_t slot) {
  int shape = 0;
  while (slot >= kSlotsOfShape[shape]) slot -= kSlotsOfShape[shape++];
  return static_cast<Shape>(shape);
}

constexpr Binding binding_of(std::uint32_t slot) { return binding(kMemoryBindings, slot); }

// A block is charged to one *site*: a thread, a call path and a class. Its key is the class's text.
inline constexpr EntryType kSite{kMemoryTrack, 0};
// Peaks cannot be added up afterwards, so each of these *accounts* follows its own live bytes.
inline constexpr EntryType kPathAccount{kMemoryTrack, 1};
inline constexpr EntryType kFunctionAccount{kMemoryTrack, 2};  // By CodeInfo::name_hash.
inline constexpr EntryType kClassAccount{kMemoryTrack, 3};     // By the class's text.
inline constexpr EntryType kHeap{kMemoryTrack, 4};             // The whole process's.
inline constexpr EntryType kClassTrouble{kMemoryTrack, 5};
// A record: the live bytes of the process, in 64 bits.
inline constexpr EntryType kHeapSample{kMemoryTrack, 6};

enum SiteCounter : std::uint8_t {
  kAllocations,
  kBytes,
  kFreedBytes,
  // The numbers of its accounts. That of the class is 0 outside all.
  kItsPath,
  kItsClass,
  kItsFunction,
};

enum AccountCounter : std::uint8_t {
  kLive,
  kPeak,
  // Only kHeap has these: samples that wait for their turn, the highest and the latest. Each has
  // its ticks since the last record, which are 0 if there is none.
  kWaitingHigh,
  kWaitingHighTicks,
  kWaitingLast,
  kWaitingLastTicks,
};

enum ClassTroubleCounter : std::uint8_t { kEndsWithoutBegin, kNestedTooDeep };

inline constexpr char kClassSeparator = '/';

}  // namespace mixtrace::protocol::memory
