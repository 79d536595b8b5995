// What the kernel tells of one thread, and how that comes to nest like calls.
//
// Switches come from perf, functions and tracepoints from tracefs, and either may have lost some.
// The recorder and the reader of uftrace's recordings both put them through a KernelNesting.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "protocol/filter_machine.h"
#include "trace/model.h"

namespace mixtrace::kernel {
struct PerfRecord;
struct TraceRecord;
}  // namespace mixtrace::kernel

namespace mixtrace::trace {

class Payloads;
struct Chunk;

inline constexpr const char* kKernelModule = "[kernel]";

// As in uftrace, its marker has the kernel's id for it as an address.
inline bool is_tracepoint(const Function& marker) {
  return marker.address != 0 && marker.address < 100000;
}

struct KernelEvent {
  enum Kind : std::uint8_t {
    kSleep,
    kPreemption,
    kSwitchIn,
    kTaskNew,
    kTaskExit,
    kTaskName,
    kExec,  // A renaming too.
    kTracepoint,
    kEntry,
    kExit,
  };

  Nanos time = 0;
  FunctionId function{};
  std::uint32_t payload = 0;                     // For Event::payload.
  const protocol::FunctionRule* rule = nullptr;  // Of an entry; null if there is none.
  std::uint16_t depth = 0;                       // Of a function, as the kernel counts.
  std::uint16_t cpu = 0;                         // Of a switch.
  Kind kind = kSleep;

  bool is_switch_out() const { return kind <= kPreemption; }
  bool is_switch() const { return kind <= kSwitchIn; }
};

// Nothing for a record of another type.
std::optional<KernelEvent::Kind> kind_of(const kernel::PerfRecord& record);
KernelEvent event_of(const kernel::TraceRecord& record, FunctionId function);
// A task's name, or a tracepoint's fields.
std::uint32_t add_text(Payloads& payloads, std::string_view text);
// The pseudo-function for a kind up to kExec, with uftrace's id as its address, but no module.
Function scheduler_function(KernelEvent::Kind kind);

class KernelNesting {
 public:
  // The limits are for functions alone.
  explicit KernelNesting(const protocol::FilterSettings& limits) : limits_(limits) {}

  // Takes events in time order. `out` must not change in other ways while anything is open.
  void add(const KernelEvent& event, std::vector<Event>& out);
  // The thread is known to be back in user code, or to have ended.
  void close_all(Nanos time, std::vector<Event>& out);

  bool is_empty() const { return frames_.empty() && !off_cpu_; }
  const std::optional<OpenCall>& off_cpu() const { return off_cpu_; }

 private:
  struct Frame {
    FunctionId function{};
    std::uint16_t depth = 0;
    bool is_kept = false;
    Nanos required = 0;
    protocol::FilterState state;
  };

  void add_on_cpu(const KernelEvent& event, std::vector<Event>& out);
  void resume(Nanos time, EventKind kind, std::vector<Event>& out);
  void leave(Nanos time, EventKind kind, std::vector<Event>& out);
  void emit(Nanos time, FunctionId function, EventKind kind, std::vector<Event>& out);

  const protocol::FilterSettings limits_;
  std::vector<Frame> frames_;
  std::optional<OpenCall> off_cpu_;
  // The kernel runs a few functions between perf's record of a switch and the switch itself.
  std::vector<KernelEvent> around_switch_;
  Nanos time_ = 0;
};

// Outside all calls, a stretch off the CPU is stored as two markers, which the walk passes over at
// no cost: one of its kOffCpu function, and linux:sched-in.
class IdleStretches {
 public:
  explicit IdleStretches(const std::vector<Function>& functions);

  // Turns such pairs into calls.
  void expand(Chunk& chunk) const;

 private:
  enum class Role : std::uint8_t { kNone, kOut, kIn };
  std::vector<Role> roles_;  // By function.
};

}  // namespace mixtrace::trace
