// Calls in 3.8 to 3.11. Every frame of every thread is evaluated through a hook, so its entry and
// exit always pair.
//
// Built-ins have no frame. The profile hook sees them, though 3.11 has a better way in
// call_sites.cpp. The hook slows a thread down, so we put it in and take it out frame by frame, by
// writing to the thread's state. The offsets here are from the headers of these versions, which no
// longer change.
#include <pthread.h>

#include "python/bridge/calls.h"
#include "python/bridge/compiled.h"
#include "python/bridge/event_sources.h"

// In libpthread before glibc 2.34, which every interpreter has loaded.
#pragma weak pthread_getattr_np
#pragma weak pthread_attr_getstack

namespace mixtrace::runtime::python {
namespace {

using protocol::python::Trouble;
using ProfileHook = int(Object* data, void* frame, int event, Object* argument);
using OldFrameEvaluator = Object*(void* frame, int throwing);  // Of 3.8.

constexpr std::size_t kFrameCode = 32;
constexpr std::size_t kFrameLocals = 24, kFrameOwner = 69, kFunctionVersion = 128;  // In 3.11.
constexpr char kOwnedByGenerator = 1;
constexpr std::size_t kEvaluatorSearchLimit = 1024;  // In the interpreter's state of 3.8.

constinit FrameEvaluator* next_evaluator = nullptr;
constinit OldFrameEvaluator* next_old_evaluator = nullptr;

int on_profile_event(Object* /*data*/, void* /*frame*/, int event, Object* callable) {
  enum { kBuiltinCall = 4, kBuiltinException, kBuiltinReturn };
  if (event == kBuiltinCall) enter_builtin(callable);
  if (event == kBuiltinException || event == kBuiltinReturn) leave_builtin(key_of(callable));
  return 0;
}

template <int kMinor>
struct ThreadState {
  static constexpr std::size_t kProfileHook = kMinor == 11 ? 64 : 56;

  ProfileHook*& profile_hook() const { return field<ProfileHook*>(base, kProfileHook); }
  bool has_trace_hook() const { return field<void*>(base, kProfileHook + 8) != nullptr; }
  bool is_inside_hook() const { return field<int>(base, 44) != 0; }

  void set_use_tracing(bool on) const {
    if constexpr (kMinor == 11) {
      *field<std::uint8_t*>(base, 56) = on ? 255 : 0;
    } else if constexpr (kMinor == 10) {
      *field<int*>(base, 48) = on ? 1 : 0;
    } else {
      field<int>(base, 48) = on ? 1 : 0;
    }
  }

  // Returns whether they were watched before. A profiler of the program's keeps its hook.
  bool watch_builtins(bool wanted) const {
    const bool watched = profile_hook() == on_profile_event;
    if (watched == wanted || (wanted && profile_hook() != nullptr)) return watched;
    profile_hook() = wanted ? on_profile_event : nullptr;
    if (!is_inside_hook()) set_use_tracing(wanted || has_trace_hook());
    return watched;
  }

  void* base;
};

// The end of the thread's stack, which our hook leaves to the program.
struct StackReserve {
  std::uint64_t begin = 0;
  std::uint64_t size = ~std::uint64_t{0};  // Until it is measured.
};
constinit thread_local StackReserve stack_reserve;

[[gnu::noinline]] void measure_stack() {
  constexpr std::size_t kLargestReserve = std::size_t{2} << 20;
  const OwnCalls calls;
  stack_reserve = {0, 0};
  pthread_attr_t attributes;
  if (&pthread_getattr_np == nullptr || pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  void* begin = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &begin, &size);
  pthread_attr_destroy(&attributes);
  stack_reserve = {reinterpret_cast<std::uint64_t>(begin),
                   size / 2 < kLargestReserve ? size / 2 : kLargestReserve};
}

template <int kMinor>
Object* evaluate(void* thread_state, void* frame, int throwing);

// 3.11 calls Python from Python without the C stack, but only if frames have no hook. So a thread
// that runs short of stack takes ours out, for all threads, until it is back.
[[gnu::noinline]] Object* evaluate_near_stack_end(void* thread_state, void* frame, int throwing) {
  if (stack_reserve.size == StackReserve().size) {
    measure_stack();
    return evaluate<11>(thread_state, frame, throwing);
  }
  report_trouble(Trouble::kDeepRecursion);
  void* const state = interpreter_of(thread_state);
  const bool is_ours = _PyInterpreterState_GetEvalFrameFunc(state) == evaluate<11>;
  if (is_ours) _PyInterpreterState_SetEvalFrameFunc(state, next_evaluator);
  const ThreadState<11> thread{thread_state};
  const bool watched = thread.watch_builtins(false);
  Object* const result = next_evaluator(thread_state, frame, throwing);
  thread.watch_builtins(watched);
  if (is_ours && _PyInterpreterState_GetEvalFrameFunc(state) == next_evaluator)
    _PyInterpreterState_SetEvalFrameFunc(state, evaluate<11>);
  return result;
}

// Early releases of 3.11 call a class's __getitem__ past the hook once the code is warm, unless the
// version of that function is too large for their cache of 16 bits.
[[gnu::noinline]] void keep_subscripts_visible(void* class_frame) {
  static constinit std::uint32_t versions_used = 0;
  Object* const locals = field<Object*>(class_frame, kFrameLocals);
  if (locals == nullptr || !has_type_flag(locals, TypeFlag::kDict)) return;
  const OwnWork work;
  Object* const method = PyDict_GetItemString(locals, "__getitem__");
  if (method != nullptr && !has_type_flag(method, TypeFlag::kHeap) &&
      equals(name_of_type(type_of(method)), "function")) {
    field<std::uint32_t>(method, kFunctionVersion) = 0x80000000 | ++versions_used;
  }
}

// Out of line, to keep the part of the stack small that stays in use while the frame runs. The
// tag's function is 0 if no call was opened.
template <int kMinor>
[[gnu::noinline]] Tag enter_frame(void* frame) {
  const Activation activation{field<Object*>(frame, kFrameCode), frame};
  Tag tag = tag_of(activation);
  // In 3.11 a generator is made by running the first instruction of its function.
  if (kMinor == 11 && tag.has(Tag::kIsGenerator) &&
      field<char>(frame, kFrameOwner) != kOwnedByGenerator) {
    return {};
  }
  if (shows_only_for_program(tag) && !is_run_for_program(tag)) return {0, tag.flags};
  if (!tag.has(Tag::kNamed)) tag = name_code(activation, tag);
  if (tag.function != 0) open_code(tag, frame, activation);
  return tag;
}

[[gnu::noinline]] void leave_frame(void* frame, Object* result) { close_code(frame, result); }

// A daemon thread leaves through here by pthread_exit, so nothing is held while the frame runs.
template <int kMinor>
Object* evaluate(void* thread_state, void* frame, int throwing) {
  if (kMinor == 11 && reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()) - stack_reserve.begin <
                          stack_reserve.size) {
    return evaluate_near_stack_end(thread_state, frame, throwing);
  }
  const Tag tag = enter_frame<kMinor>(frame);
  const ThreadState<kMinor> thread{thread_state};
  const bool watched = thread.watch_builtins(tag.has(Tag::kCallsBuiltins));
  Object* const result = kMinor == 8 ? next_old_evaluator(frame, throwing)
                                     : next_evaluator(thread_state, frame, throwing);
  thread.watch_builtins(watched);
  if (tag.function != 0) leave_frame(frame, result);
  if (kMinor == 11 && tag.has(Tag::kIsBody)) keep_subscripts_visible(frame);
  return result;
}

Object* evaluate_in_3_8(void* frame, int throwing) {
  return evaluate<8>(PyThreadState_Get(), frame, throwing);
}

// 3.8 has no function to set the evaluator.
bool replace_old_evaluator(void* state) {
  const auto usual = reinterpret_cast<std::uint64_t>(_PyEval_EvalFrameDefault.address());
  for (std::size_t offset = 0; usual != 0 && offset < kEvaluatorSearchLimit; offset += 8) {
    if (field<std::uint64_t>(state, offset) != usual) continue;
    next_old_evaluator = field<OldFrameEvaluator*>(state, offset);
    field<OldFrameEvaluator*>(state, offset) = evaluate_in_3_8;
    return true;
  }
  return false;
}

bool replace_evaluator(void* state) {
  if (!_PyInterpreterState_GetEvalFrameFunc || !_PyInterpreterState_SetEvalFrameFunc) return false;
  constexpr FrameEvaluator* kEvaluators[] = {evaluate<9>, evaluate<10>, evaluate<11>};
  next_evaluator = _PyInterpreterState_GetEvalFrameFunc(state);
  _PyInterpreterState_SetEvalFrameFunc(state, kEvaluators[interpreter.minor_version - 9]);
  return true;
}

}  // namespace

void start_frame_hook() {
  void* const state = PyInterpreterState_Main();
  if (!(interpreter.minor_version == 8 ? replace_old_evaluator(state) : replace_evaluator(state)))
    return report_trouble(Trouble::kUnknownLayout);
  start_watching_call_sites();
}

bool use_profile_hook(bool wanted) {
  if (interpreter.minor_version > 11) return false;
  void* const state = PyThreadState_Get();
  return interpreter.minor_version == 11   ? ThreadState<11>{state}.watch_builtins(wanted)
         : interpreter.minor_version == 10 ? ThreadState<10>{state}.watch_builtins(wanted)
                                           : ThreadState<9>{state}.watch_builtins(wanted);
}

// If the program called the built-in that does it, we shall not hear of that one's return.
void give_up_profile_hook() {
  if (interpreter.policy.library_calls == protocol::python::LibraryCalls::kNone ||
      !needs_profile_hook()) {
    return;
  }
  report_trouble(Trouble::kOtherProfiler);
  void* const state = PyThreadState_Get();
  ProfileHook* const hook = interpreter.minor_version == 11 ? ThreadState<11>{state}.profile_hook()
                                                            : ThreadState<10>{state}.profile_hook();
  const Frame* const frame = innermost_python_frame();
  if (hook == on_profile_event && frame != nullptr && (frame->info.flags & SiteInfo::kBuiltin) != 0)
    close_call(reinterpret_cast<const void*>(frame->body));
}

}  // namespace mixtrace::runtime::python
