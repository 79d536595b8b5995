// A thread may never meet a hook: its code may be in a library that is not traced, or may rest. So
// where samples are taken, each thread is attached before it runs any of the program's code.
#include <pthread.h>

#include "libmcount/bindings.h"
#include "libmcount/stack_walk.h"
#include "libmcount/threads.h"
#include "libmcount/ticks/tick_signal.h"
#include "libmcount/ticks/timer.h"

namespace mixtrace::runtime {
namespace {

using protocol::SystemBinding;
using Routine = void*(void*);

struct Launch {
  Routine* routine;
  void* argument;
  TwinMask twin_mask;
  bool has_guard_page;  // For certain, below its stack.
  Launch* next;
};

constinit Launch* free_launches = nullptr;

Launch* take_launch() {
  if (const Locked locked(mixtrace_fork_page.process_lock); free_launches != nullptr) {
    Launch* const launch = free_launches;
    free_launches = launch->next;
    return launch;
  }
  return static_cast<Launch*>(allocate(sizeof(Launch)));
}

void give_back(Launch& launch) {
  const Locked locked(mixtrace_fork_page.process_lock);
  launch.next = free_launches;
  free_launches = &launch;
}

[[gnu::noinline]] void prepare_thread(Launch& launch) {
  if (launch.has_guard_page)
    note_top_of_stack(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  const ThreadAccess attached(0);
  open_to_ticks(launch.twin_mask);
  give_back(launch);
}

void* run_thread(void* raw_launch) {
  auto& launch = *static_cast<Launch*>(raw_launch);
  Routine* const routine = launch.routine;
  void* const argument = launch.argument;
  prepare_thread(launch);
  return routine(argument);
}

int on_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, Routine* routine,
                      void* argument) {
  const auto real =
      bound<decltype(&on_pthread_create)>(protocol::binding(SystemBinding::kPthreadCreate));
  Launch* const launch = take_launch();
  if (launch == nullptr) return real(thread, attributes, routine, argument);
  *launch = {routine, argument, own_twin_mask(), attributes == nullptr, nullptr};
  const int error = real(thread, attributes, run_thread, launch);
  if (error != 0) give_back(*launch);
  return error;
}

// The C library calls it as each thread ends. The destructors may throw or exit, so they come last.
void on_call_tls_destructors() {
  account_for_last_period();
  bound<void (*)()>(protocol::binding(SystemBinding::kCallTlsDestructors))();
}

MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kCallTlsDestructors), on_call_tls_destructors);
MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kPthreadCreate), on_pthread_create);

}  // namespace
}  // namespace mixtrace::runtime
