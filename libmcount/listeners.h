// How the core of the runtime reaches code that is built on top of it: timers, intercepts, probes
// and the Python bridge. The core includes none of them. Each says instead what it wants to hear
// of:
//
//   void forget_my_cache(std::uint64_t module) { ... }
//   MIXTRACE_LISTENER(.module_unloaded = forget_my_cache);
//
// The macro puts a Listener into a section of its own, and the linker joins those of all files into
// one array. So registering runs no code, and there is no list to keep. Listeners are called in no
// particular order, and never on a hooked call's fast path.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

struct alignas(64) Listener {
  // The calling thread has just got its ring, and its start is logged. Signals are blocked.
  void (*thread_started)(Thread& thread) = nullptr;
  // The same for the thread that has forked, in the child.
  void (*thread_forked)(Thread& thread) = nullptr;
  // A plan supplies a binding. The module's patches are not in place yet.
  void (*binding_supplied)(const protocol::BoundAddress& bound) = nullptr;
  // The C library's sigaction has got its stand-in. `body` runs the real function.
  void (*sigaction_replaced)(std::uint64_t body) = nullptr;
  // A module is relocated and patched, and its constructors are about to run.
  void (*module_ready)() = nullptr;
  // The module with this dynamic address is gone, and its addresses may be used again.
  void (*module_unloaded)(std::uint64_t module) = nullptr;
  // A sample is being taken, perhaps in a signal handler. An interpreter may supply its line.
  void (*line_wanted)(const Thread& thread, std::uint32_t& line) = nullptr;
};

// At namespace scope, once in a file.
#define MIXTRACE_LISTENER(...)                                                             \
  [[gnu::used,                                                                             \
    gnu::section(                                                                          \
        "mixtrace_listeners")]] static constexpr ::mixtrace::runtime::Listener kListener { \
    __VA_ARGS__                                                                            \
  }

// From the linker.
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers)
extern "C" const Listener __start_mixtrace_listeners[], __stop_mixtrace_listeners[];

template <typename Function, typename... Arguments>
void tell_listeners(Function Listener::*news, Arguments&&... arguments) {
  for (const Listener* each = __start_mixtrace_listeners; each != __stop_mixtrace_listeners;
       each++) {
    if (each->*news != nullptr) (each->*news)(arguments...);
  }
}

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
