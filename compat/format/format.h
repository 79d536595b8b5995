// The fixed parts of uftrace's data directory, version 4.
#pragma once

#include <cstdint>

#include "trace/model.h"

namespace mixtrace::trace::uftrace {

// The start of `info`.
struct InfoHeader {
  char magic[8] = {'F', 't', 'r', 'a', 'c', 'e', '!', '\0'};
  std::uint32_t version = 4;
  std::uint16_t size = 40;
  std::uint8_t byte_order = 1;  // 1 is little-endian, 2 big-endian.
  std::uint8_t elf_class = 2;   // 1 is 32-bit, 2 is 64-bit.
  std::uint64_t features = 0;   // FeatureBit
  std::uint64_t sections = 0;   // SectionBit
  std::uint16_t max_depth = 1024;
  std::uint8_t unused[6] = {};
};
static_assert(sizeof(InfoHeader) == 40);

enum class FeatureBit : std::uint8_t {
  kLibraryCalls,
  kSessions,
  kKernel,
  kArguments,
  kResults,
  kRelativeSymbols,
  kMaxDepth,
  kEvents,
  kPerfEvents,
  kAutoArguments,
  kDebugInfo,
  kEstimatedReturns,
};

// The sections of text that follow the header, in this order.
enum class SectionBit : std::uint8_t {
  kExecutable,
  kBuildId,
  kExitStatus,
  kCommandLine,
  kCpu,
  kMemory,
  kSystem,
  kTasks,
  kUsage,
  kLoad,
  kSpecs,
  kDate,
  kPatternLanguage,
  kVersion,
  kUtcOffset,
  kSysctl,
};

template <typename Bit>
constexpr std::uint64_t mask_of(Bit bit) {
  return std::uint64_t{1} << static_cast<unsigned>(bit);
}

// An element of TID.dat.
struct Record {
  enum Type : std::uint8_t { kEntry, kExit, kLost, kEvent };
  static constexpr std::int32_t kDepthModulus = 1024;
  static constexpr std::uint64_t kMagic = 5;

  Nanos time;
  std::uint64_t word;

  static constexpr Record make(Nanos time, Type type, bool has_payload, std::uint32_t depth,
                               std::uint64_t address) {
    return {time, type | (has_payload ? 4U : 0U) | kMagic << 3 | (depth % kDepthModulus) << 6 |
                      address << 16};
  }

  Type type() const { return static_cast<Type>(word & 3); }
  bool has_payload() const { return (word & 4) != 0; }
  bool is_sound() const { return (word >> 3 & 7) == kMagic; }
  std::uint32_t depth() const { return word >> 6 & (kDepthModulus - 1); }
  std::uint64_t address() const { return word >> 16; }  // Or an event's id, or the number lost.
};
static_assert(sizeof(Record) == 16);

}  // namespace mixtrace::trace::uftrace
