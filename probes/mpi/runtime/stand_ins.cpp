// A stand-in for each function of protocol::kMpiCalls, at its PMPI_ name. MPI_Send is an alias of
// PMPI_Send, and the Fortran bindings and profiling layers end there too, so each call is seen
// once.
#include <array>
#include <utility>

#include "libmcount/call_stack.h"
#include "libmcount/labels.h"
#include "libmcount/ticks/look.h"
#include "probes/async/runtime/log.h"
#include "probes/async/runtime/requests.h"
#include "probes/io/mpi_calls.h"
#include "probes/io/runtime/invocation.h"
#include "probes/mpi/runtime/invocation.h"
#include "runtime/stack.h"
#include "trace/mpi/origin.h"

namespace mixtrace::runtime::mpi {
namespace {

constexpr Word kSeal = 0x6d70692d7365616c;
constexpr int kLongestPause = 4;  // Microseconds.

constinit thread_local const InsideLibrary* inside_library = nullptr;

// A longer pause is forgiven while such pauses are less than half of the time: it may be a
// preemption.
bool continues_polling(Ticks begin) {
  const Ticks pause = begin - polling.until;
  return polling.since != 0 && (pause <= rough_ticks(kLongestPause) ||
                                2 * (polling.paused + pause) <= begin - polling.since);
}

int probe(const Invocation& call) {
  const MpiShape shape = call.spec().shape;
  if (shape == MpiShape::kInit) return probe_init(call);
  if (!library.ready) return call.run();
  if (shape >= MpiShape::kDuplicate && shape <= MpiShape::kFileOpen) return probe_constructor(call);
  if (inside_library != nullptr && InsideLibrary::now()) return call.run();
  switch (shape) {
    case MpiShape::kSend:
    case MpiShape::kReceive:
    case MpiShape::kExchange:
    case MpiShape::kProbe:
    case MpiShape::kMatchedProbe:
      return call.spec().polls ? probe_poll(call) : probe_message(call);
    case MpiShape::kStart:
    case MpiShape::kStartAll:
      return probe_start(call);
    case MpiShape::kCancel:
      return probe_cancel(call);
    case MpiShape::kWaitOne:
    case MpiShape::kWaitAny:
    case MpiShape::kWaitSome:
    case MpiShape::kWaitAll:
      return probe_wait(call);
    case MpiShape::kInspect:
      return probe_inspection(call);
    case MpiShape::kFinalize:
      return probe_finalize(call);
    default:
      return probe_collective(call);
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

int probe_with_requests(const Invocation& call) {
  return async::follows_requests() ? async::follow_requests(call, probe) : probe(call);
}

// With ticks, a call that has passed no hook may be a resting one, and samples see them all.
int dispatch(const Invocation& call, std::size_t place, Word return_address) {
  if (process.takes_ticks) {
    const Ticks begin = read_clock();
    const int result = probe_with_requests(call);
    sample_if_telling(begin, return_address);
    return result;
  }
  const Ticks entered = async::follows_requests() ? read_clock() : 0;
  const bool has_begun = begin_call_if_unhooked(call, place, return_address);
  if (entered != 0) async::log_pause(entered);
  const int result = probe_with_requests(call);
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

template <std::size_t>
using Argument = Word;

template <std::size_t kPlace, typename = std::make_index_sequence<kFunctions[kPlace].arguments()>>
struct Entry;

// Laid out as a StandIn.
template <std::size_t kPlace, std::size_t... kIndex>
struct alignas(StandIn) Entry<kPlace, std::index_sequence<kIndex...>> {
  using Function = int (*)(Argument<kIndex>...);
  static constexpr protocol::Binding kBinding = protocol::mpi_function_binding(kPlace);

  static int call_library([[maybe_unused]] const Word* arguments) {
    if constexpr (constexpr auto kIo = protocol::io_function_of(kFunctions[kPlace]); kIo.exists()) {
      if (io::follows_mpi()) {
        Word copy[] = {arguments[kIndex]...};
        return static_cast<int>(io::probe_mpi(io::invocation_of<kIo.number>(copy, kBinding)));
      }
    }
    return bound<Function>(kBinding)(arguments[kIndex]...);
  }
  static int stand_in(Argument<kIndex>... words) {
    Word arguments[] = {words..., 0};
    return dispatch({kFunctions[kPlace], arguments, call_library}, kPlace,
                    machine::without_signature(as_word(__builtin_return_address(0))));
  }

  protocol::Binding binding = kBinding;
  Function function = stand_in;
};

template <typename>
struct Entries;
template <std::size_t... kPlace>
struct Entries<std::index_sequence<kPlace...>> : Entry<kPlace>... {};

using Table = Entries<std::make_index_sequence<protocol::kMpiFunctionCount>>;
static_assert(sizeof(Table) == protocol::kMpiFunctionCount * sizeof(StandIn));
[[gnu::used, gnu::section("mixtrace_stand_ins")]] alignas(StandIn) constexpr Table kStandIns;

}  // namespace

constinit thread_local Polling polling;

InsideLibrary::InsideLibrary() : outer_(now() ? inside_library : nullptr), seal_(kSeal) {
  inside_library = this;
}

InsideLibrary::~InsideLibrary() {
  seal_ = 0;
  inside_library = outer_;
}

// An error handler may throw or jump past the destructor. The object is then below the stack
// pointer, or overwritten.
bool InsideLibrary::now() {
  if (inside_library != nullptr && (as_word(inside_library) < as_word(__builtin_frame_address(0)) ||
                                    inside_library->seal_ != kSeal)) {
    inside_library = nullptr;
  }
  return inside_library != nullptr;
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
