// A greenlet stops running inside greenlet.switch(), and goes on by returning from it. So the
// stand-in for such a hop suspends the open calls, keeps them in its own variables, which greenlet
// saves with the rest of the C stack, and opens them again afterwards. A greenlet that ends has no
// open call.
//
// The outermost Python call of the main greenlet stays open. It stands for the thread's whole run,
// and the other greenlets show inside it.
#include "python/bridge/greenlets.h"

#include <utility>

#include "python/bridge/calls.h"
#include "python/bridge/event_sources.h"

namespace mixtrace::runtime::python {
namespace {

// Each function that hops takes up to four words.
using Hop = Object*(void*, void*, void*, void*);

struct SuspendedCall {
  SiteInfo info;
  std::uint64_t key, place;
  RecordKind entry;
};

// The innermost of the calls that stay open. Null while the main greenlet runs.
constinit thread_local const Frame* shared_call = nullptr;

const Frame* outermost_python_call(const Thread& thread) {
  const Frame* outermost = thread.top;
  for (const Frame* frame = thread.top; frame != nullptr; frame = frame->parent) {
    if (is_interpreted(*frame)) outermost = frame;
  }
  return outermost;
}

// Also 0 if the shared call has ended, as a jump can make it.
std::uint32_t count_own_calls(const Thread& thread) {
  std::uint32_t count = 0;
  for (const Frame* frame = thread.top; frame != shared_call; frame = frame->parent) {
    if (frame == nullptr) return 0;
    if (is_interpreted(*frame)) count++;
  }
  return count;
}

// Innermost first. Native calls between them are suspended too, and go on as those of any fiber.
void suspend(Thread& thread, std::span<SuspendedCall> calls) {
  for (SuspendedCall& call : calls) {
    const Frame& frame = *innermost_python_frame();
    call = {frame.info, frame.body, frame.place, RecordKind::kEntry};
    call.entry = suspend_interpreted_call(thread, frame);
  }
}

void resume(Thread& thread, std::span<const SuspendedCall> calls) {
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    resume_interpreted_call(thread,
                            {.info = call->info,
                             .kind = FrameKind::kReported,
                             .stack_pointer = call->place,
                             .return_address = 0,
                             .anchor = 0,
                             .body = call->key},
                            call->entry);
  }
}

[[gnu::noinline]] Object* hop_away(void* first, void* second, void* third, void* fourth,
                                   Hop* real) {
  const auto stack_pointer = reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa());
  const bool is_main = shared_call == nullptr;
  std::span<SuspendedCall> calls;
  std::uint32_t frameless_calls = 0;
  if (const ThreadAccess access(stack_pointer); access) {
    Thread& thread = *access;
    if (is_main) shared_call = outermost_python_call(thread);
    const std::uint32_t count = count_own_calls(thread);
    calls = {static_cast<SuspendedCall*>(__builtin_alloca(count * sizeof(SuspendedCall))), count};
    frameless_calls = std::exchange(thread.frameless_calls, 0);
    suspend(thread, calls);
  }
  const bool had_profile_hook = use_profile_hook(false);  // Each frame wants it in or out.
  Object* const result = real(first, second, third, fourth);
  use_profile_hook(had_profile_hook);
  if (is_main) shared_call = nullptr;
  if (const ThreadAccess access(stack_pointer); access) {
    resume(*access, calls);
    (*access).frameless_calls += frameless_calls;
  }
  return result;
}

enum Route { kSwitchMethod, kThrowMethod, kSwitchFunction, kThrowFunction, kRouteCount };
constinit Hop* real_hops[kRouteCount] = {};

template <Route kRoute>
Object* hop_by(void* first, void* second, void* third, void* fourth) {
  return hop_away(first, second, third, fourth, real_hops[kRoute]);
}

template <Route kRoute>
void replace(Hop*& slot) {
  if (slot != hop_by<kRoute>) real_hops[kRoute] = std::exchange(slot, hop_by<kRoute>);
}

// Greenlet's own table may be read-only.
struct Method {  // PyMethodDef
  const char* name;
  Hop* function;
  int flags;
  const char* documentation;
};
constexpr std::size_t kMostMethods = 32;
constinit Method methods[kMostMethods] = {};

constinit bool is_interface_due = false;

}  // namespace

void watch_if_greenlet(Object* type) {
  const Method*& table = member<const Method*>(type, kTypeMethods);
  if (table == nullptr || !equals(name_of_type(type), "greenlet.greenlet")) return;
  std::size_t count = 0;
  while (table[count].name != nullptr) count++;
  if (count >= kMostMethods || methods[0].name != nullptr) return;  // One copy of greenlet is seen.
  for (std::size_t index = 0; index < count; index++) {
    Method& method = methods[index] = table[index];
    if (equals(method.name, "switch")) replace<kSwitchMethod>(method.function);
    if (equals(method.name, "throw")) replace<kThrowMethod>(method.function);
  }
  table = methods;
  is_interface_due = true;
}

void watch_greenlet_interface() {
  constexpr int kThrowIndex = 5, kSwitchIndex = 6;  // From greenlet.h.
  if (!is_interface_due) return;
  const OwnWork work;
  Object* const globals = dict_of_module(find_module("greenlet"));
  Object* const capsule = globals != nullptr ? PyDict_GetItemString(globals, "_C_API") : nullptr;
  if (capsule == nullptr) return;
  is_interface_due = false;
  auto* const table = static_cast<Hop**>(PyCapsule_GetPointer(capsule, "greenlet._C_API"));
  if (table == nullptr) return;
  replace<kThrowFunction>(table[kThrowIndex]);
  replace<kSwitchFunction>(table[kSwitchIndex]);
}

}  // namespace mixtrace::runtime::python
