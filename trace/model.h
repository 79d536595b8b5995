// What a trace says, whichever format it is stored in.
//
// A session is one program image: it starts at exec, and a forked child stays in its parent's.
// A stream is the events of one thread in one session.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mixtrace::trace {

using Nanos = std::uint64_t;  // On the recording clock, by default CLOCK_MONOTONIC.

// Dense from 0 within a trace, so each indexes its table.
enum class ModuleId : std::uint32_t {};
enum class SessionId : std::uint32_t {};
enum class StreamId : std::uint32_t {};
enum class FunctionId : std::uint32_t {};  // 0 is a placeholder, named "<unknown>".

template <typename Id>
constexpr std::uint32_t index_of(Id id) {
  return static_cast<std::uint32_t>(id);
}

constexpr std::int32_t kNoRank = -1;  // Outside an MPI job, or the script that launched one.

struct Module {
  std::string path;
  std::string build_id;  // In hex; may be empty.
};

enum class FunctionKind : std::uint8_t {
  kNative,
  kLibraryCall,  // Belongs to the caller's module.
  kPython,
  kPythonLibrary,
  kOffCpu,  // The pseudo-functions linux:schedule and linux:schedule (pre-empted).
};

struct Function {
  std::string symbol;  // Mangled.
  ModuleId module{};
  FunctionKind kind = FunctionKind::kNative;
  std::uint64_t address = 0;  // As written in the ELF file.
  std::uint32_t size = 0;
  std::string file;  // Empty without --srcline.
  std::uint32_t line = 0;
  std::string library;  // Of a library call: the file name of the one that it reaches, if known.
};

// From `since` on, the module's addresses in the session are its file's plus `bias`.
struct Mapping {
  ModuleId module{};
  std::uint64_t bias = 0;
  Nanos since = 0;
  bool loaded_late = false;  // By dlopen.
};

struct Session {
  std::string name;  // 16 hex digits.
  std::int32_t pid = 0;
  Nanos start = 0;
  std::string executable;
  std::vector<Mapping> mappings;
  std::int32_t rank = kNoRank;
};

// A thread was switched to or from this CPU.
struct CpuChange {
  Nanos time = 0;
  std::uint32_t cpu = 0;
};

struct FormerName {
  Nanos until = 0;
  std::string name;
};

struct Stream {
  SessionId session{};
  std::int32_t pid = 0;
  std::int32_t tid = 0;
  std::int32_t parent_pid = 0;  // Of the process, if that is traced too; else 0.
  bool forked = false;          // Begins as the copy of a thread of parent_pid.
  std::string name;             // The last that it had.
  Nanos start = 0;
  Nanos end = 0;                // When the thread was last known to run. Calls still open end here.
  std::int32_t rank = kNoRank;  // Process and thread ids are unique only within one rank.
  std::vector<CpuChange> cpus;  // By time. Known only from scheduler events.
  std::vector<FormerName> former_names;  // By time.

  // Calls must come in time order.
  void rename(Nanos time, const std::string& to) {
    if (to == name) return;
    former_names.push_back({time, name});
    name = to;
  }
};

// A thread has this name from `time` on. It may be news from any thread, and of one without calls.
struct Renaming {
  SessionId session{};
  std::int32_t tid = 0;
  Nanos time = 0;
  std::string name;
};

// Every kind of entry opens a call and every kind of exit closes the innermost one, so a stream
// nests properly, though calls may be open at its end.
enum class EventKind : std::uint8_t {
  kEntry,
  kResumedEntry,     // A suspended call goes on. It has been counted before.
  kInheritedEntry,   // Entered before the stream starts: by a fork's parent, or in a part now lost.
  kUnrecordedEntry,  // Made while tracing was off. Its exit, or a callee, came when it was on.
  kExit,
  kEstimatedExit,   // The return was not seen, and its time is a guess.
  kAbandonedExit,   // Left without returning, by longjmp or a switch of stacks.
  kUnrecordedExit,  // Came while tracing was off.
  kLanding,         // A longjmp arrived: the setjmp variant `function` returns a second time.
  kLost,            // About `value` records are missing here.
  kMarker,          // An instant event named by `function`, such as linux:task-exit.
};

constexpr bool is_entry(EventKind kind) { return kind < EventKind::kExit; }
constexpr bool is_exit(EventKind kind) {
  return kind >= EventKind::kExit && kind <= EventKind::kUnrecordedExit;
}

struct Event {
  Nanos time = 0;           // Never decreases within a stream.
  std::uint32_t value = 0;  // A function, but for kLost. Readers fill it in for exits too.
  EventKind kind = EventKind::kEntry;
  std::uint32_t payload : 23 = 0;  // Its place in its chunk's Payloads; 0 if it has no values.
  // Of an entry: the function's hook was resting, so the call was noticed only after it began.
  std::uint32_t is_start_estimated : 1 = 0;

  FunctionId function() const { return FunctionId{value}; }
  friend bool operator==(const Event&, const Event&) = default;
};
static_assert(sizeof(Event) == 16);

struct OpenCall {
  FunctionId function{};
  Nanos entered = 0;
  EventKind kind = EventKind::kEntry;  // The entry that opened it.
  bool is_start_estimated = false;     // As in Event.

  friend bool operator==(const OpenCall&, const OpenCall&) = default;
};

// The machine, worded as `info` prints it. What is unknown is empty.
struct SystemInfo {
  std::string cpu, cpu_count, memory, load, kernel, hostname, distro;
  std::string perf_event_paranoid, kptr_restrict;
  std::string boot_id, time_namespace;  // Recordings that agree in both share a clock.
};

// What interrupts the threads for samples of their stacks.
enum class SampleTimer : std::uint8_t {
  kNone,        // No samples were asked for.
  kPerf,        // perf's task clock.
  kKernelTick,  // A POSIX timer, which fires only at the kernel's own ticks.
};

// Known before the program starts.
struct RecordingStart {
  std::string version;
  std::string date;  // As ctime writes it.
  std::string command_line;
  std::string executable;
  std::string build_id;
  std::string pattern_language;    // regex, glob or simple.
  std::string demangle;            // simple, full or no: the readers' default.
  std::int64_t utc_offset = 0;     // Seconds to add to a timestamp to get Unix time.
  Nanos time_filter = 0;           // -t
  bool estimated_returns = false;  // -e
  bool no_events = false;          // --no-event
  std::string argument_specs;      // -A
  std::string return_specs;        // -R
  bool auto_arguments = false;     // -a
  SystemInfo system;
  std::int32_t rank = kNoRank;  // In MPI_COMM_WORLD, as the launcher says.
  std::int32_t rank_count = 0;  // Traced or not; 0 if unknown.
  SampleTimer sample_timer = SampleTimer::kNone;
  std::string why_no_perf_timer;  // Under SampleTimer::kKernelTick, with the remedy.
};

// Functions that are displayed alike share one.
struct CostlyFunction {
  std::string name;
  std::string unpatch;  // The value of the -U that removes its hook; empty if none does.
  std::uint64_t calls = 0;
  Nanos time = 0;
};

// What recording cost. Times are summed over threads.
struct Overhead {
  std::uint64_t hooked_calls = 0;            // Estimated, kept or not.
  Nanos in_hooks = 0;                        // Estimated.
  Nanos recorder_time = 0;                   // On the CPU. 0 if nothing here is known.
  Nanos in_requests = 0, at_full_rings = 0;  // The program waited.
  std::vector<CostlyFunction> costliest;
  std::uint64_t rested_hooks = 0;  // Taken out for being hot and short, summed over processes.
  std::uint64_t ticks = 0;
};

// Known once it has ended. A trace whose recorder was killed has none.
struct RecordingEnd {
  std::optional<int> wait_status;
  bool finished_by_trigger = false;
  Nanos elapsed = 0, system_time = 0, user_time = 0;
  std::uint64_t voluntary_switches = 0, involuntary_switches = 0;
  std::uint64_t max_rss_kb = 0, major_faults = 0, minor_faults = 0;
  std::uint64_t blocks_read = 0, blocks_written = 0;
  std::string why_no_switches;  // With the remedy. Empty if they are there, or were turned off.
  Overhead overhead;
};

}  // namespace mixtrace::trace
