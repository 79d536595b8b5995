// A stand-in for each function of protocol::kMpiCalls, at its PMPI_ name. MPI_Send is an alias of
// PMPI_Send, and the Fortran bindings and profiling layers end there too, so each call is seen
// once.
#include <array>

#include "libmcount/call_stack.h"
#include "libmcount/labels.h"
#include "libmcount/look.h"
#include "probes/mpi/runtime/invocation.h"
#include "runtime/stack.h"
#include "trace/mpi/origin.h"

namespace mixtrace::runtime::mpi {
namespace {

constexpr int kLongestPause = 4;  // Microseconds.

// A longer pause is forgiven while such pauses are less than half of the time: it may be a
// preemption.
bool continues_polling(Ticks begin) {
  const Ticks pause = begin - polling.until;
  return polling.since != 0 && (pause <= rough_ticks(kLongestPause) ||
                                2 * (polling.paused + pause) <= begin - polling.since);
}

int observe(const Invocation& call) {
  const MpiShape shape = call.spec().shape;
  if (shape == MpiShape::kInit) return observe_init(call);
  if (!library.ready) return call.run();
  if (shape >= MpiShape::kDuplicate && shape <= MpiShape::kFileOpen)
    return observe_constructor(call);
  if (InsideLibrary::now()) return call.run();
  switch (shape) {
    case MpiShape::kSend:
    case MpiShape::kReceive:
    case MpiShape::kExchange:
    case MpiShape::kProbe:
    case MpiShape::kMatchedProbe:
      return call.spec().polls ? observe_poll(call) : observe_message(call);
    case MpiShape::kStart:
    case MpiShape::kStartAll:
      return observe_start(call);
    case MpiShape::kCancel:
      return observe_cancel(call);
    case MpiShape::kWaitOne:
    case MpiShape::kWaitAny:
    case MpiShape::kWaitSome:
    case MpiShape::kWaitAll:
      return observe_wait(call);
    case MpiShape::kInspect:
      return observe_inspection(call);
    case MpiShape::kFinalize:
      return observe_finalize(call);
    default:
      return observe_collective(call);
  }
}

// Whether it is the 1st, 4th, 16th or 64th call from its place. A place is a hash of what is at
// hand, and threads may race for a count.
bool is_due_at_call_site(const Thread& thread, Word return_address, Word stack_pointer) {
  constexpr int kHashBits = 13, kCallers = 3;
  constexpr Word kMixer = 0x9e3779b97f4a7c15;
  static constinit std::atomic<std::uint8_t> counts[1 << kHashBits] = {};
  Word hash = (return_address * kMixer + stack_pointer) * kMixer;
  const Frame* call = thread.top;
  for (int count = 0; count < kCallers && call != &thread.root; count++, call = call->parent)
    hash = (hash + call->return_address) * kMixer;
  std::atomic<std::uint8_t>& stored = counts[hash >> (64 - kHashBits)];
  const int count = stored.load(std::memory_order_relaxed) + 1;
  if (count > 64) return false;
  stored.store(count, std::memory_order_relaxed);
  return count == 1 || count == 4 || count == 16 || count == 64;
}

// A call that is kept may have met no tick; see analysis/sampled_callers.h. And a few from each
// place tell which short calls make calls of MPI; see analysis/waits/selected_calls.h.
void sample_if_telling(Ticks begin, Word return_address) {
  constexpr int kLongerThanLook = 100;  // Microseconds.
  const Ticks duration = read_clock() - begin;
  const ThreadAccess thread(as_word(&begin));
  if (!thread) return;
  if ((duration >= process.settings.min_duration / 2 && duration >= rough_ticks(kLongerThanLook)) ||
      is_due_at_call_site(*thread, return_address, as_word(&begin))) {
    sample_callers(*thread);
  }
}

// Returns whether it has begun a call, whose key is the address of `call`.
bool begin_call_if_unhooked(const Invocation& call, std::size_t place, Word return_address) {
  const Word key = as_word(&call);
  const ThreadAccess thread(key);
  if (!thread) return false;
  const Frame& top = *(*thread).top;
  const bool is_jump = returns_to_hook(return_address) ||
                       (top.kind == FrameKind::kEntryOnly && top.return_address == return_address);
  const SiteInfo info = find_label(__builtin_bit_cast(
      Word, protocol::MpiOrigin{is_jump ? top.info.function : return_address, place, is_jump}));
  if (info.function == 0) return false;
  begin_call(*thread, {.info = info,
                       .kind = FrameKind::kReported,
                       .stack_pointer = key,
                       .return_address = return_address,
                       .anchor = 0,
                       .body = key});
  return true;
}

int observe_with_guest(const Invocation& call) {
  return guests.around_call != nullptr ? guests.around_call(call, observe) : observe(call);
}

// With ticks, a call that has passed no hook may be a resting one, and samples see them all.
int dispatch(const Invocation& call, std::size_t place, Word return_address) {
  if (process.takes_ticks) {
    const Ticks begin = read_clock();
    const int result = observe_with_guest(call);
    sample_if_telling(begin, return_address);
    return result;
  }
  const Ticks entered = guests.after_lookup != nullptr ? read_clock() : 0;
  const bool has_begun = begin_call_if_unhooked(call, place, return_address);
  if (entered != 0) guests.after_lookup(entered);
  const int result = observe_with_guest(call);
  if (!has_begun) return result;
  if (const ThreadAccess thread(as_word(&call)); thread) end_reported_call(*thread, as_word(&call));
  return result;
}

constexpr auto kFunctions = [] {
  std::array<protocol::MpiFunction, protocol::kMpiFunctionCount> functions;
  std::size_t place = 0;
  protocol::for_each_mpi_function([&](protocol::MpiFunction each) { functions[place++] = each; });
  return functions;
}();

template <std::size_t kPlace>
struct MpiFunctions {
  static constexpr protocol::Binding kBinding = protocol::mpi_function_binding(kPlace);
  static constexpr int kArguments = kFunctions[kPlace].arguments();
  static constexpr MpiShape kShape = kFunctions[kPlace].spec().shape;

  static int call_library(const Word* arguments) {
    if constexpr (kShape >= MpiShape::kFileOpen && kShape <= MpiShape::kFile) {
      if (guests.run_file_function != nullptr) {
        Word copy[kArguments];  // The guest may change them.
        __builtin_memcpy(copy, arguments, sizeof copy);
        return static_cast<int>(
            guests.run_file_function(kPlace, copy, Signature<kArguments>::call));
      }
    }
    return static_cast<int>(call_bound<kArguments>(kBinding, arguments));
  }

  [[gnu::always_inline]] static Word handle(Word* arguments) {
    return static_cast<unsigned>(
        dispatch({kFunctions[kPlace], arguments, call_library}, kPlace,
                 machine::without_signature(as_word(__builtin_return_address(0)))));
  }
};
MIXTRACE_STAND_INS(MpiFunctions, protocol::kMpiFunctionCount);

}  // namespace

constinit thread_local Polling polling;

// An error handler may throw or jump past a guard. This is not inlined, so that its frame is below
// any guard of its caller.
[[gnu::noinline]] bool InsideLibrary::is_still_inside() {
  library_calls.innermost = library_calls.around(as_word(__builtin_frame_address(0)));
  return library_calls.innermost != nullptr;
}

void note_failed_poll(Ticks begin) {
  if (continues_polling(begin)) {
    // Short pauses are the loop itself and our hooks, which may well outweigh a quick test.
    if (const Ticks pause = begin - polling.until; pause > rough_ticks(kLongestPause))
      polling.paused += pause;
  } else {
    polling = {.since = begin};
  }
  polling.until = read_clock();
}

Ticks start_of_polling(Ticks begin) { return continues_polling(begin) ? polling.since : begin; }

}  // namespace mixtrace::runtime::mpi
