// The runtime's end of include/mixtrace.h.
#define MIXTRACE_DISABLE  // Only its numbers are wanted: the runtime has no gate of its own.
#include "include/mixtrace.h"
#include "libmcount/listeners.h"
#include "libmcount/pause.h"
#include "probes/memory/runtime/classes.h"
#include "probes/regions/runtime/counters.h"
#include "probes/regions/runtime/regions.h"

MIXTRACE_EXPORT mixtrace_gate_function mixtrace_annotate;

namespace mixtrace::runtime {
namespace {

using protocol::regions::Site;

TextId intern(const char* text, std::size_t size) {
  if (text == nullptr) return {};
  return Tracker::text(text, size == MIXTRACE_UP_TO_NUL ? string_length(text) : size);
}

// The name is never empty, so its id can serve as a handle.
Site site_of(const char* name, std::size_t name_size, const char* file, std::uint32_t line) {
  TextId id = intern(name, name_size);
  if (id == TextId{}) id = intern("<unnamed>", MIXTRACE_UP_TO_NUL);
  return {id, intern(file, MIXTRACE_UP_TO_NUL), line};
}

void open_gate(const protocol::BoundAddress& bound) {
  if (bound.binding != protocol::regions::kGate) return;
  *reinterpret_cast<mixtrace_gate_function**>(bound.address) = mixtrace_annotate;
  process.is_annotated = true;
}
MIXTRACE_LISTENER(.binding_supplied = open_gate);

}  // namespace
}  // namespace mixtrace::runtime

MIXTRACE_EXPORT std::uint64_t mixtrace_annotate(std::uint32_t operation, const char* name,
                                                std::size_t name_size, const char* file,
                                                std::uint32_t line, std::uint64_t value) {
  using namespace mixtrace::runtime;
  namespace regions = mixtrace::protocol::regions;
  if (operation == MIXTRACE_OP_TRACING_OFF || operation == MIXTRACE_OP_TRACING_ON) {
    toggle_tracing_for_program(operation == MIXTRACE_OP_TRACING_ON);
    return 0;
  }
  if (operation == MIXTRACE_OP_MEMORY_CLASS_BEGIN)
    return memory::begin_class(call_site(), name, name_size);
  if (operation == MIXTRACE_OP_MEMORY_CLASS_END) {
    memory::end_class(call_site(), value);
    return 0;
  }
  const Tracker tracker(call_site());
  if (!tracker) return 0;
  // Python has no gate to tell that earlier.
  if (!process.is_annotated.load(std::memory_order_relaxed)) process.is_annotated = true;
  const auto site = [&] { return site_of(name, name_size, file, line); };
  switch (operation) {
    case MIXTRACE_OP_BEGIN:
      return static_cast<std::uint64_t>(begin_region(tracker, regions::kRegion, site(), 0));
    case MIXTRACE_OP_STEP_BEGIN:
      return static_cast<std::uint64_t>(begin_region(tracker, regions::kStep, site(), value));
    case MIXTRACE_OP_END: {
      const Ticks now = read_clock();
      const bool has_handle = name == nullptr && value != 0;
      end_region(tracker, has_handle ? Site{static_cast<TextId>(value)} : site(), now);
      return 0;
    }
    case MIXTRACE_OP_MARK:
      log_mark(tracker, site());
      return 0;
    case MIXTRACE_OP_COUNTER:
    case MIXTRACE_OP_COUNTER_ADD:
      update_counter(tracker, site(), value, operation == MIXTRACE_OP_COUNTER_ADD);
      return 0;
    default:
      return 0;
  }
}
