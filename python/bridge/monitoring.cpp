// Calls as sys.monitoring reports them, on every thread.
//
// Exits come without an entry too: for frames that were open when we attached, and when a signal
// handler raises just as a function starts. They match no open call.
//
// From 3.13 on, compiled code may fire events too, as Cython's does when built for profiling. It
// has no frame, and may only imitate a code object. Such calls show where they are made, like those
// of all compiled code, so their events are ignored.
#include "python/bridge/bytecode.h"
#include "python/bridge/calls.h"
#include "python/bridge/compiled.h"
#include "python/bridge/event_sources.h"
#include "python/bridge/type_slots.h"

namespace mixtrace::runtime::python {
namespace {

constexpr int kToolIds[] = {4, 3};  // The others are by convention those of other tools.

// Returning this turns the event off at that instruction, for all threads.
constinit Object* disable = nullptr;

constinit int own_tool = 0;
constinit int builtin_events = 0;  // Turned on for one code object at a time.

bool is_never_recorded(Tag tag) {
  return tag.has(Tag::kKnown) && tag.has(Tag::kNamed) && !tag.has(Tag::kHasAliases) &&
         tag.function == 0;
}

bool runs(void* frame, Object* code) {
  return frame != nullptr && object_in_frame(frame, 0) == code;
}

[[gnu::noinline]] void enter_library(Activation activation, Tag tag, const void* key) {
  if (!is_run_for_program(tag)) return;
  if (!tag.has(Tag::kNamed)) tag = name_code(activation, tag);
  if (may_open_optional_call(tag)) open_code(tag, key, activation);
}

// The callbacks get the code object, the offset of an instruction, and what the event is about.
// PY_THROW and PY_UNWIND are not normal: `disable` would raise an error in the program there.
template <bool kIsNormal>
Object* on_entry(Object* /*self*/, Object* const* arguments, long /*count*/) {
  const Activation activation{arguments[0], nullptr};
  void* const key = current_frame();
  if (!runs(key, activation.code)) return kIsNormal ? disable : interpreter.none;
  Tag tag = tag_of(activation);
  if (shows_only_for_program(tag)) {
    enter_library(activation, tag, key);
    return interpreter.none;
  }
  if (!tag.has(Tag::kNamed)) tag = name_code(activation, tag);
  if (tag.function != 0) open_code(tag, key, activation);
  return kIsNormal && is_never_recorded(tag) ? disable : interpreter.none;
}

template <bool kIsNormal>
Object* on_exit(Object* /*self*/, Object* const* arguments, long /*count*/) {
  Object* const result = kIsNormal ? arguments[2] : nullptr;  // Else it is the exception.
  void* const key = current_frame();
  if (!runs(key, arguments[0])) return kIsNormal ? disable : interpreter.none;
  if (!has_key(mixtrace_thread->top, key)) {
    const Tag tag = stored_tag(arguments[0]);
    if (shows_only_for_program(tag)) {
      if (!is_open_optional_call(key)) return interpreter.none;
    } else if (tag.function == 0 && !tag.has(Tag::kHasAliases)) {
      return kIsNormal && is_never_recorded(tag) ? disable : interpreter.none;
    }
  }
  close_code(key, result);
  return interpreter.none;
}

// A method of pybind11 or Cython is compiled code inside a bound method.
Object* unbound(Object* callable) {
  return type_of(callable) == interpreter.bound_method_type ? member<Object*>(callable, 0)
                                                            : callable;
}

// Calls that this thread leaves unrecorded before it asks whether one of them needs its event.
constinit thread_local std::int64_t until_review = 0;

// A review reads the code up to the call, so longer code gets fewer. Hot calls get theirs soon.
[[gnu::noinline]] bool review_call(Object* code, Object* offset_object, Object* callable) {
  constexpr std::int64_t kCallsPerReview = 512, kCallsPerByte = 2;
  const OwnWork work;
  const std::int64_t offset = integer_of(offset_object);
  if (interpreter.policy.prunes && is_harmless_call({code, nullptr}, offset, callable)) {
    until_review = 0;  // Its neighbours are likely to be hot too.
    return true;
  }
  // An even pace could fall in step with a loop, and see only one of its calls.
  const auto jitter = static_cast<std::int64_t>((read_clock() >> 8) % kCallsPerReview);
  until_review = kCallsPerReview + kCallsPerByte * offset + jitter;
  return false;
}

// Without kCallsBuiltins also if the tag is not stored yet.
Tag tag_of_caller(Object* code) {
  return type_of(code) == interpreter.code_type ? stored_tag(code) : Tag();
}

Object* on_call(Object* /*self*/, Object* const* arguments, long /*count*/) {
  const Tag caller = tag_of_caller(arguments[0]);
  if (!caller.has(Tag::kCallsBuiltins)) return interpreter.none;
  Object* const callee = unbound(arguments[2]);
  // The return of a bound method is not reported if it was called with a star.
  if (callee != arguments[2] && caller.has(Tag::kHasStarCall) && may_be_recorded(callee) &&
      is_star_call(arguments[0], integer_of(arguments[1]))) {
    watch_bound_method(arguments[2]);
    return interpreter.none;
  }
  if (enter_builtin(callee) != nullptr || --until_review >= 0) return interpreter.none;
  return review_call(arguments[0], arguments[1], arguments[2]) ? disable : interpreter.none;
}

Object* on_builtin_exit(Object* /*self*/, Object* const* arguments, long /*count*/) {
  if (tag_of_caller(arguments[0]).has(Tag::kCallsBuiltins))
    leave_builtin(key_of(unbound(arguments[2])));
  return interpreter.none;
}

// Each has the name of its event. The numbers of events change between versions.
constexpr MethodDefinition kFunctionCallbacks[] = {
    {"PY_START", on_entry<true>, kFastCall},  {"PY_RESUME", on_entry<true>, kFastCall},
    {"PY_THROW", on_entry<false>, kFastCall}, {"PY_RETURN", on_exit<true>, kFastCall},
    {"PY_YIELD", on_exit<true>, kFastCall},   {"PY_UNWIND", on_exit<false>, kFastCall},
};
constexpr MethodDefinition kBuiltinCallbacks[] = {
    {"CALL", on_call, kFastCall},
    {"C_RETURN", on_builtin_exit, kFastCall},
    {"C_RAISE", on_builtin_exit, kFastCall},
};

// Returns the event's bit.
int register_callback(Object* monitoring, int tool, const MethodDefinition& callback) {
  const int event =
      static_cast<int>(integer_attribute(attribute(monitoring, "events"), callback.name));
  Object* const function = PyCFunction_NewEx(&callback, nullptr, nullptr);
  // A callback reads nothing but its array of arguments, so it can serve as its own vectorcall.
  constexpr std::size_t kBuiltinVectorcall = 32;
  if (function != nullptr)
    member<decltype(callback.function)>(function, kBuiltinVectorcall) = callback.function;
  const Reference previous(
      PyObject_CallMethod(monitoring, "register_callback", "iiN", tool, event, function));
  return event;
}

}  // namespace

void monitor_calls_in(Object* code) {
  if (builtin_events == 0) return;
  Object* const monitoring = PySys_GetObject("monitoring");
  if (monitoring == nullptr) return;  // The interpreter is shutting down.
  const Reference done(
      PyObject_CallMethod(monitoring, "set_local_events", "iOi", own_tool, code, builtin_events));
}

void start_monitoring(int restarts) {
  Object* const monitoring = PySys_GetObject("monitoring");
  disable = attribute(monitoring, "DISABLE");  // Immortal, like None.
  if (disable == nullptr) return report_trouble(protocol::python::Trouble::kUnknownLayout);
  for (const int tool : kToolIds) {
    if (Reference(PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "mixtrace")) ==
        nullptr)
      continue;
    int events = 0;
    for (const auto& callback : kFunctionCallbacks)
      events |= register_callback(monitoring, tool, callback);
    own_tool = tool;
    for (const auto& callback : kBuiltinCallbacks)
      builtin_events |= register_callback(monitoring, tool, callback);
    const Reference done(PyObject_CallMethod(monitoring, "set_events", "ii", tool, events));
    if (done == nullptr) report_trouble(protocol::python::Trouble::kUnknownLayout);
    // In 3.12 frozen code outlives its interpreter, and with it the version of the instrumentation
    // that it had. Each of these calls advances ours by two.
    for (int i = 0; interpreter.minor_version == 12 && i < 2 * restarts; i++) {
      const Reference restarted(PyObject_CallMethod(monitoring, "restart_events", nullptr));
    }
    return;
  }
  report_trouble(protocol::python::Trouble::kNoToolId);
}

}  // namespace mixtrace::runtime::python
