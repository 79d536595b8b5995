// The numbers in Perfetto's .proto files, for the fields that we write. A namespace is a message.
#pragma once

#include <cstdint>

namespace mixtrace::views::perfetto {

using Field = std::uint32_t;

inline constexpr Field kPacket = 1;  // The only one of Trace, which is the whole file.

namespace packet {
inline constexpr Field kClockSnapshot = 6, kTimestamp = 8, kSequence = 10, kTrackEvent = 11,
                       kInternedData = 12, kSequenceFlags = 13, kCompressedPackets = 50,
                       kDefaults = 59, kTrackDescriptor = 60;
inline constexpr std::uint32_t kStateCleared = 1;
}  // namespace packet

namespace defaults {
inline constexpr Field kTrackEvent = 11, kClock = 58;
}

namespace clock {
inline constexpr Field kInSnapshot = 1;
inline constexpr Field kId = 1, kTimestamp = 2, kIsIncremental = 3;
inline constexpr std::uint32_t kBootTime = 6;  // Perfetto's default. Our own clock goes by this id.
inline constexpr std::uint32_t kOfSequence = 64;
}  // namespace clock

namespace track {
inline constexpr Field kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8;
inline constexpr Field kPid = 1, kTid = 2, kThreadName = 5,
                       kProcessName = 6;  // In a process or thread.
inline constexpr Field kUnit = 3;         // In a counter.
inline constexpr std::uint32_t kNoUnit = 0, kBytes = 3;
}  // namespace track

namespace interned {
inline constexpr Field kCategories = 1, kEventNames = 2, kSourceLocations = 4;
inline constexpr Field kId = 1, kText = 2, kFile = 2, kLine = 4;  // In an entry of those.
}  // namespace interned

namespace event {
inline constexpr Field kCategoryId = 3, kAnnotation = 4, kType = 9, kNameId = 10, kTrack = 11,
                       kCategory = 22, kName = 23, kSourceLocationId = 34, kFlow = 47,
                       kFlowEnd = 48, kCounterValue = 44;
inline constexpr std::uint32_t kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event

namespace annotation {
inline constexpr Field kBool = 2, kUnsigned = 3, kSigned = 4, kDouble = 5, kString = 6,
                       kPointer = 7, kName = 10;
}

}  // namespace mixtrace::views::perfetto
