// Built-ins in 3.11, seen where the interpreter calls them. The profile hook would see them too,
// but it makes 3.11 run every instruction of the frame at half its speed.
//
// The instruction CALL goes through PyObject_Vectorcall, and CALL_FUNCTION_EX through
// PyObject_Call. Both have a stand-in here. But each CALL follows a PRECALL, which in warm code
// turns into a form that calls the built-in's C function directly:
//
//   PRECALL_ADAPTIVE, counter   counts down, then becomes a special form for the present callee
//   CALL                        PyObject_Vectorcall(callee, arguments on the frame's stack)
//
// So in watched code we give that counter a high value, and refill it at each call. All other
// instructions specialise as usual, and `co_code` shows neither special forms nor counters.
//
// The numbers here are from the headers of 3.11, which no longer change.
#include "python/bridge/calls.h"
#include "python/bridge/compiled.h"
#include "python/bridge/event_sources.h"

namespace mixtrace::runtime::python {
namespace {

enum Opcode : std::uint8_t {
  kCallAdaptive = 22,
  kCallWithDefaults = 24,  // The last of the special forms of CALL.
  kPrecallAdaptive = 64,
  kPrecallIsinstance = 77,
  kPrecallLen = 78,
  kCallFunctionEx = 142,
  kPrecall = 166,
  kCall = 171,
};

struct Precall {
  std::uint8_t opcode, argument;
  std::uint16_t counter;

  // As code turns warm, the interpreter takes the counter's low byte for an opcode. 0 is none.
  void hold_as(Opcode form) {
    opcode = form;
    counter = 0xff00;
  }
};

constexpr std::size_t kCodeStackSize = 52, kCodeVariables = 60, kCodeInstructions = 168;

// Null unless it is 3.11, and built-ins are recorded.
constinit void* watched_interpreter = nullptr;
constinit Object* builtin_len = nullptr;
constinit Object* builtin_isinstance = nullptr;

// A compiler may have inlined the two functions into the interpreter, which then passes by their
// stand-ins. So we rely on a route only once a call has taken it, as the first imports do.
enum Route : std::uint8_t {
  kPlainCall = 1,
  kStarCallOfBuiltin = 2,
  kStarCallOfOther = 4,  // A method of a built-in type is among these.
  kAllRoutes = 7,
};
constinit std::uint8_t proven_routes = 0;
constinit bool has_refused_code = false;

// The frame that the calling thread is running.
class RunningFrame {
 public:
  RunningFrame() {
    if (watched_interpreter == nullptr) return;
    void* const thread_state = PyThreadState_Get();
    if (interpreter_of(thread_state) == watched_interpreter)
      base_ = field<void*>(field<void*>(thread_state, 56), 8);
  }

  explicit operator bool() const { return base_ != nullptr; }
  Object* code() const { return field<Object*>(base_, 32); }
  std::uint8_t* instruction() const { return field<std::uint8_t*>(base_, 56); }
  bool is_watched() const { return stored_tag(code()).has(Tag::kHasWatchedSites); }

  // False for a call that C code makes on the frame's behalf.
  bool makes_call_with(Object* const* arguments) const {
    if (arguments <= stack() || arguments > stack_end()) return false;
    const std::uint8_t opcode = *instruction();
    return opcode == kCall || (opcode >= kCallAdaptive && opcode <= kCallWithDefaults);
  }

  bool makes_star_call_of(Object* callable) const {
    if (*instruction() != kCallFunctionEx) return false;
    for (Object* const* slot = stack() + 1; slot < stack_end(); slot++) {
      if (*slot == callable && slot[-1] == nullptr) return true;
    }
    return false;
  }

 private:
  Object* const* stack() const {
    return &field<Object*>(base_, 72) + member<int>(code(), kCodeVariables);
  }
  Object* const* stack_end() const { return stack() + member<int>(code(), kCodeStackSize); }

  void* base_ = nullptr;
};

// Two special forms serve one built-in each. With any other callee they go on to CALL, which brings
// us back here. So a site may have them if that built-in is never recorded.
Opcode form_for(Object* callable, const Precall& site) {
  const bool is_len = callable == builtin_len && site.argument == 1;
  const bool is_isinstance = callable == builtin_isinstance && site.argument == 2;
  if ((!is_len && !is_isinstance) || may_be_recorded(callable)) return kPrecallAdaptive;
  return is_len ? kPrecallLen : kPrecallIsinstance;
}

// Returns the key of the call that it has opened, or null.
[[gnu::always_inline]] inline const void* enter_call(Object* callable, Object* const* arguments,
                                                     Object* keywords) {
  const RunningFrame frame;
  if (!frame || !frame.makes_call_with(arguments)) return nullptr;
  if ((proven_routes & kPlainCall) == 0 && arguments[-1] == callable) proven_routes |= kPlainCall;
  if (!frame.is_watched()) return nullptr;
  const void* const key = enter_builtin(callable);
  Precall& site = reinterpret_cast<Precall*>(frame.instruction())[-1];
  const bool may_specialise = key == nullptr && keywords == nullptr && arguments[-1] == callable;
  site.hold_as(may_specialise ? form_for(callable, site) : kPrecallAdaptive);
  return key;
}

const void* enter_star_call(Object* callable) {
  const RunningFrame frame;
  if (!frame || !frame.makes_star_call_of(callable)) return nullptr;
  proven_routes |=
      type_of(callable) == interpreter.builtin_type ? kStarCallOfBuiltin : kStarCallOfOther;
  return frame.is_watched() ? enter_builtin(callable) : nullptr;
}

// Calls the C function directly, where a special form of PRECALL would do nothing else. Those for
// other conventions also count the depth of recursion.
[[gnu::always_inline]] inline Object* call_as_warm_code(Object* callable, Object* const* arguments,
                                                        std::size_t count_and_flag,
                                                        Object* keywords) {
  using WithKeywords = Object*(Object*, Object* const*, long, Object*);
  constexpr int kKeywords = 0x2;
  const auto count = static_cast<long>(count_and_flag << 1 >> 1);
  const bool is_method = type_of(callable) == interpreter.descriptor_type && count > 0 &&
                         type_of(arguments[0]) == member<Object*>(callable, 0);
  if (keywords == nullptr && (is_method || type_of(callable) == interpreter.builtin_type)) {
    const MethodDefinition& definition = *definition_of(callable);
    Object* const self = is_method ? arguments[0] : member<Object*>(callable, sizeof(Object*));
    const long first = is_method ? 1 : 0;
    if (definition.flags == kFastCall)
      return definition.function(self, arguments + first, count - first);
    if (definition.flags == (kFastCall | kKeywords)) {
      return __builtin_bit_cast(WithKeywords*, definition.function)(self, arguments + first,
                                                                    count - first, nullptr);
    }
  }
  return PyObject_Vectorcall(callable, arguments, count_and_flag, keywords);
}

// Other calls are tail calls, so that Python calls take no more of the C stack.
Object* vectorcall(Object* callable, Object* const* arguments, std::size_t count,
                   Object* keywords) {
  const void* const key = enter_call(callable, arguments, keywords);
  if (key == nullptr) return PyObject_Vectorcall(callable, arguments, count, keywords);
  // Only a hot call would surely have been in warm code.
  Object* const result = is_dozing(mixtrace_thread->top->info.function)
                             ? call_as_warm_code(callable, arguments, count, keywords)
                             : PyObject_Vectorcall(callable, arguments, count, keywords);
  leave_builtin(key);
  return result;
}
MIXTRACE_STAND_IN(binding_of(protocol::python::Api::PyObject_Vectorcall), vectorcall);

Object* call(Object* callable, Object* arguments, Object* keywords) {
  const void* const key = enter_star_call(callable);
  if (key == nullptr) return PyObject_Call(callable, arguments, keywords);
  Object* const result = PyObject_Call(callable, arguments, keywords);
  leave_builtin(key);
  return result;
}
MIXTRACE_STAND_IN(binding_of(protocol::python::Api::PyObject_Call), call);

// Returns false if a prefix comes between a PRECALL and its CALL, as with over 255 arguments.
bool hold_call_sites(Object* code) {
  const Reference plain(PyCode_GetCode(code));
  char* bytes = nullptr;
  long size = 0;
  if (plain == nullptr || PyBytes_AsStringAndSize(plain, &bytes, &size) != 0) return false;
  const auto has = [&](long offset, Opcode opcode) {
    return offset < size && static_cast<std::uint8_t>(bytes[offset]) == opcode;
  };
  for (long offset = 0; offset < size; offset += 2) {
    if (!has(offset, kPrecall)) continue;
    if (!has(offset + long{sizeof(Precall)}, kCall)) return false;
    member<Precall>(code, kCodeInstructions + offset).hold_as(kPrecallAdaptive);
  }
  return true;
}

}  // namespace

void start_watching_call_sites() {
  if (interpreter.minor_version != 11 || !PyCode_GetCode ||
      interpreter.policy.library_calls == protocol::python::LibraryCalls::kNone) {
    return;
  }
  builtin_len = PyDict_GetItemString(PyEval_GetBuiltins(), "len");
  builtin_isinstance = PyDict_GetItemString(PyEval_GetBuiltins(), "isinstance");
  watched_interpreter = PyInterpreterState_Main();
}

void stop_watching_call_sites() { watched_interpreter = nullptr; }

bool watch_call_sites(Object* code, Tag tag) {
  if (watched_interpreter == nullptr) return false;
  const int needed = tag.has(Tag::kHasStarCall) ? kAllRoutes : kPlainCall;
  const bool is_watched = (proven_routes & needed) == needed && hold_call_sites(code);
  has_refused_code |= !is_watched;
  return is_watched;
}

bool needs_profile_hook() { return proven_routes != kAllRoutes || has_refused_code; }

}  // namespace mixtrace::runtime::python
