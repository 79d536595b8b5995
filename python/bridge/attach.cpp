// Gets control in the interpreter through an audit hook, the one thing that can be added before it
// starts and that no flag or isolated configuration skips.
#include "libmcount/listeners.h"
#include "python/bridge/compiled.h"
#include "python/bridge/event_sources.h"
#include "python/bridge/functions.h"
#include "python/bridge/greenlets.h"
#include "python/bridge/qualified_names.h"
#include "python/bridge/type_slots.h"

namespace mixtrace::runtime::python {
namespace {

using protocol::python::Topic;
using protocol::python::Trouble;

constexpr int kOldestVersion = 8, kNewestVersion = 14, kFirstWithMonitoring = 12;
constexpr int kRawDomain = 0;

enum class State { kWaiting, kAttached, kRefused };
constinit State state = State::kWaiting;
constinit int restarts = 0;

// CPython allocates a hook's node with the raw allocator of the moment, and frees it with the one
// in force at the end. Under -X dev they differ, and it would crash. So the node lives here.
alignas(16) constinit char hook_node[128];
constinit Allocator real_allocator{};

void* lend_hook_node(void* context, std::size_t size) {
  return size <= sizeof hook_node ? hook_node : real_allocator.allocate(context, size);
}

void free_all_but_hook_node(void* context, void* block) {
  if (block != hook_node) return real_allocator.free(context, block);
  const OwnCalls calls;
  PyMem_SetAllocator(kRawDomain, &real_allocator);
}

void take_back_hook_node() {
  const OwnCalls calls;
  PyMem_GetAllocator(kRawDomain, &real_allocator);
  Allocator filter = real_allocator;
  filter.free = free_all_but_hook_node;
  PyMem_SetAllocator(kRawDomain, &filter);
}

int on_audit_event(const char* event, Object* arguments, void* data);

// The C library may not have run its constructors yet. These functions need nothing of it.
void add_audit_hook() {
  const OwnCalls calls;
  state = State::kWaiting;
  PyMem_GetAllocator(kRawDomain, &real_allocator);
  Allocator lender = real_allocator;
  lender.allocate = lend_hook_node;
  PyMem_SetAllocator(kRawDomain, &lender);
  PySys_AddAuditHook(on_audit_event, nullptr);
  PyMem_SetAllocator(kRawDomain, &real_allocator);
}

// Finalisation has removed the hook, and the program may start the interpreter again.
void on_interpreter_end() {
  restarts++;
  interpreter.state = nullptr;
  stop_watching_call_sites();
  add_audit_hook();
}

// Such as "3.14.0 free-threading build (main, ...".
bool read_version() {
  const char* text = Py_GetVersion();
  if (!starts_with(text, "3.")) return false;
  interpreter = {.header_size = 16};
  for (text += 2; *text >= '0' && *text <= '9'; text++)
    interpreter.minor_version = interpreter.minor_version * 10 + (*text - '0');
  for (; *text != '\0' && *text != '('; text++) {
    if (starts_with(text, "free-threading")) interpreter.header_size = 32;
  }
  return interpreter.minor_version >= kOldestVersion && interpreter.minor_version <= kNewestVersion;
}

void attach() {
  state = State::kRefused;  // What follows raises audit events.
  const OwnWork work;
  if (!read_version()) return report_trouble(Trouble::kUnknownVersion);
  if (!learn_layout()) return report_trouble(Trouble::kUnknownLayout);
  if (!announce_start()) return;
  interpreter.state = PyInterpreterState_Main();
  prepare_compiled_names();
  prepare_qualified_names();
  watch_builtin_types();
  Py_AtExit(on_interpreter_end);
  if (interpreter.minor_version >= kFirstWithMonitoring) {
    start_monitoring(restarts);
  } else {
    start_frame_hook();
  }
  state = State::kAttached;
}

void on_run(Topic topic, Object* arguments) {
  const OwnWork work;
  announce_run(topic, PyTuple_GetItem(arguments, 0));
}

// Events come while the interpreter is half built too, and which is the first after that varies.
int on_audit_event(const char* event, Object* arguments, void* /*data*/) {
  if (state == State::kWaiting && Py_IsInitialized() != 0) attach();
  if (equals(event, "cpython._PySys_ClearAuditHooks")) take_back_hook_node();
  if (state != State::kAttached) return 0;
  if (starts_with(event, "cpython.")) {
    if (equals(event, "cpython.run_file")) on_run(Topic::kRunFile, arguments);
    if (equals(event, "cpython.run_module")) on_run(Topic::kRunModule, arguments);
  } else if (equals(event, "import")) {
    // Every interpreter imports as it starts. Not every version announces a new one.
    if (is_traced_interpreter()) {
      watch_greenlet_interface();
    } else {
      report_trouble(Trouble::kSubinterpreter);
    }
  } else if (interpreter.minor_version < kFirstWithMonitoring && equals(event, "sys.setprofile")) {
    give_up_profile_hook();
  }
  return 0;
}

// Every extension module passes its types through here, before it can make an object of one.
int ready_type(Object* type) {
  constexpr std::uint64_t kIsReady = 1 << 12;
  if (interpreter.state != nullptr && (member<std::uint64_t>(type, kTypeFlags) & kIsReady) == 0 &&
      name_of_type(type) != nullptr) {
    watch_new_type(type);
    watch_if_greenlet(type);
  }
  return PyType_Ready(type);
}
MIXTRACE_STAND_IN(binding_of(protocol::python::Api::PyType_Ready), ready_type);

// If the recorder has just found an interpreter, arranges to trace it from when it has started.
void notice_interpreter() {
  std::uint64_t& unseen =
      bound_addresses[static_cast<std::uint32_t>(binding_of(protocol::python::Api::kUnseen))];
  if (unseen == 0) return;
  unseen = 0;
  restarts = 0;
  add_audit_hook();
}
MIXTRACE_LISTENER(.module_ready = notice_interpreter);

}  // namespace
}  // namespace mixtrace::runtime::python
