// The control channel: an abstract Unix stream socket, with one connection per request, because
// programs close and reuse descriptors. Both ends come from one build, so structs go as they are.
//
//   kHello        Hello -> Settings, with the control page's descriptor
//   kNewRing      RingPlace (mailroom.h) -> one byte, with the descriptor of a new file
//   kModules      ModuleList, then each ModuleEntry with its name ->
//                 for each plan: PlanHeader, <- the arena's address or 0, PlanBody and its arrays,
//                 <- the number of patches that were skipped; at the end, kNoMorePlans
//   kNameAddress  an address -> SiteInfo
//   kCrash        Crash -> one byte, once the recorder has read the stack
//   kPython       see python.h
//   kNewLedger    -> LedgerShape, with the ledger's descriptor
//   kTimer        TimerRequest -> TimerReply
//   kRest         -> one byte, once the timers are fast enough for hooks to rest
//   kCode         any number of times: CodeQuestion -> CodeInfo, or the source's place
#pragma once

#include <csignal>
#include <cstdint>

#include "protocol/ring.h"
#include "protocol/tracks.h"

namespace mixtrace::protocol {

inline constexpr char kSocketVariable[] = "MIXTRACE_SOCKET";
// Added where the user has an LD_PRELOAD, so that the runtime always has two entries to hide.
inline constexpr char kFillerEntry[] = "MIXTRACE_FILLER=";
inline constexpr std::uint32_t kProtocolVersion = 0x4d580001;
inline constexpr std::uint32_t kMaxModules = 8192;
inline constexpr std::uint32_t kMaxPath = 4096;

enum class RequestType : std::uint32_t {
  kHello,
  kNewRing,
  kModules,
  kNameAddress,
  kCrash,
  kPython,
  kNewLedger,
  kCode,
  kTimer,
  kRest,
};

struct Request {
  std::uint32_t version = kProtocolVersion;
  RequestType type = RequestType::kHello;
  std::uint32_t process = 0;  // From Settings. In kHello that of a fork's parent, else 0.
};

struct Hello {
  std::int32_t pid = 0;
  std::int32_t parent_pid = 0;
  std::uint64_t runtime_begin = 0, runtime_end = 0;  // The code of libmcount.
  char name[16] = {};
};

inline constexpr int kSignalCount = 65;
enum class SignalAction : std::uint8_t { kNone, kTraceOn, kTraceOff, kFinish };

// It is ignored by default and does not queue, so a stray or blocked tick harms no program.
inline constexpr int kTickSignal = SIGURG;

struct TickSettings {
  bool takes_samples = false;
  bool uses_perf = false;
  bool may_rest = false;
  bool may_rest_without_perf = false;
  bool measures_time_off_cpu = false;
  std::uint64_t kernel_tick = 0;  // In nanoseconds: how often a POSIX timer can fire.
};

struct Settings {
  std::uint32_t process = 0;  // 0: this process is not to be traced.
  std::uint32_t has_function_table = 0;
  RingShape ring;
  // What the fast hooks go by. If it is not 0, entries are held back until their calls are judged.
  Ticks min_duration = 0;
  Ticks ticks_in_2_to_32_ns = 0;
  std::int32_t clock = 0;  // For clock_gettime, unless the cycle counter serves.
  std::uint32_t use_cycle_counter = 0;
  std::uint64_t vdso_clock_offset = 0;  // Of clock_gettime in the vDSO; 0 if unknown.
  SignalAction signal_actions[kSignalCount] = {};
  TrackSet tracks;
  TickSettings ticks;
};

struct ModuleList {
  std::uint32_t count = 0;    // Every module now loaded, in the loader's order.
  std::uint32_t settled = 0;  // So many come first as they did last time, and have no entry.
  // If not 0, other threads may be running the new modules, and this is the thread that asks.
  std::int32_t asking_tid = 0;
};

struct ModuleEntry {
  std::uint64_t bias = 0;
  std::uint64_t dynamic_address = 0;
  std::uint32_t is_new = 0;
  std::uint32_t name_size = 0;  // 0 unless it is new.
};

struct TimerRequest {
  std::int32_t stop_tid = 0, start_tid = 0;  // Either may be 0.
};

// The recorder's descriptors, which each signal names in si_fd; -1 for none.
struct TimerReply {
  std::int32_t clock = -1, minor_faults = -1, major_faults = -1, rare_faults = -1;
};

struct Crash {
  std::int32_t tid = 0;
  std::int32_t signal = 0;
  std::int32_t code = 0;    // si_code
  std::int32_t sender = 0;  // si_pid
  std::uint64_t address = 0;
  std::uint64_t pc = 0;
  std::uint64_t registers[32] = {};  // By DWARF number.
};

}  // namespace mixtrace::protocol
