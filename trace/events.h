// The markers that uftrace knows. In a trace each is a function of kEventModule, whose address is
// uftrace's id for the event.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mixtrace::trace {

inline constexpr const char* kEventModule = "[event]";

// What the trigger read=NAME samples. The markers are "read:NAME" and "diff:NAME", and their
// payloads have one 64-bit value for each field.
struct CounterSet {
  std::string_view name;
  std::uint32_t read_id = 0;
  std::uint32_t diff_id = 0;
  std::array<std::string_view, 3> fields;
  std::string_view unit;

  constexpr std::size_t count() const { return fields[2].empty() ? 2 : 3; }
};

inline constexpr CounterSet kCounterSets[] = {
    {"proc/statm", 100001, 100003, {"vmsize", "vmrss", "shared"}, "KB"},
    {"page-fault", 100002, 100004, {"major", "minor"}},
    {"pmu-cycle", 100005, 100006, {"cycles", "instructions"}},
    {"pmu-cache", 100007, 100008, {"refers", "misses"}},
    {"pmu-branch", 100009, 100010, {"branch", "misses"}},
};

inline constexpr std::uint32_t kWatchCpuEvent = 100011;       // A 32-bit integer.
inline constexpr std::uint32_t kWatchVariableEvent = 100012;  // A named pointer, then the value.
inline constexpr std::uint32_t kCallSiteEvent = 100013;       // Never a marker: see kCallSite.
inline constexpr std::uint32_t kTaskNameEvent = 200006;       // A string.
inline constexpr std::uint32_t kFirstProbeEvent = 1000000;    // SDT probes have no data.
inline constexpr std::uint32_t kExternalEvent = 2000000;      // A string from extern.dat.

// Samples and watch points share the fate of their call under a time filter.
constexpr bool goes_with_call(std::uint64_t id) {
  return id >= kCounterSets[0].read_id && id <= kWatchVariableEvent;
}

}  // namespace mixtrace::trace
