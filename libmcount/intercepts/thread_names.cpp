// Tells the recorder what threads are called. It could read that in /proc, but would miss when a
// name changed, and a thread that is gone by then.
//
// A new name is logged once it holds. So a thread that starts at the same time either reads it as
// its first, or has started before the time that goes with it.
#include <pthread.h>
#include <sys/prctl.h>

#include "libmcount/bindings.h"
#include "libmcount/cycle_counter.h"
#include "libmcount/event_log.h"
#include "libmcount/listeners.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"

namespace mixtrace::runtime {
namespace {

using protocol::SystemBinding;
using protocol::ThreadName;

void log_new_name(const ThreadName& name) {
  const ThreadAccess thread(reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()));
  if (thread) log_thread_name(*thread, name, read_clock());
}

int on_prctl(int option, unsigned long second, unsigned long third, unsigned long fourth,
             unsigned long fifth) {
  const auto real = bound<int (*)(int, ...)>(binding(SystemBinding::kPrctl));
  if (option == PR_SET_TSC && second == PR_TSC_SIGSEGV) expect_forbidden_counter();
  const int result = real(option, second, third, fourth, fifth);
  // A thread that has no ring yet logs its name when it gets one.
  if (option == PR_SET_NAME && result == 0 && mixtrace_thread->ring != nullptr) {
    ThreadName name{.tid = current_tid()};
    if (system_call(SYS_prctl, PR_GET_NAME, name.text) == 0) log_new_name(name);
  }
  return result;
}

// It has a stand-in only so that our own call passes no hook.
int on_pthread_getcpuclockid(pthread_t thread, clockid_t* clock) {
  return bound<decltype(&on_pthread_getcpuclockid)>(binding(SystemBinding::kPthreadGetCpuClock))(
      thread, clock);
}

// The kernel's number for a thread's clock holds the thread's id. Returns 0 if it has ended.
int tid_of(pthread_t thread) {
  constexpr int kClockKindBits = 3;
  clockid_t clock = 0;
  return on_pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> kClockKindBits) : 0;
}

int on_pthread_setname_np(pthread_t thread, const char* text) {
  const auto real =
      bound<decltype(&on_pthread_setname_np)>(binding(SystemBinding::kPthreadSetName));
  ThreadName name{.tid = tid_of(thread)};
  const int error = real(thread, text);
  if (error != 0 || name.tid == 0) return error;
  for (std::size_t i = 0; i + 1 < sizeof name.text && text[i] != '\0'; i++) name.text[i] = text[i];
  log_new_name(name);
  return 0;
}

MIXTRACE_STAND_IN(binding(SystemBinding::kPrctl), on_prctl);
MIXTRACE_STAND_IN(binding(SystemBinding::kPthreadGetCpuClock), on_pthread_getcpuclockid);
MIXTRACE_STAND_IN(binding(SystemBinding::kPthreadSetName), on_pthread_setname_np);

void log_first_name(Thread& thread) {
  ThreadName name;
  if (system_call(SYS_prctl, PR_GET_NAME, name.text) == 0)
    log_thread_name(thread, name, read_clock());
}
MIXTRACE_LISTENER(.thread_started = log_first_name);

}  // namespace
}  // namespace mixtrace::runtime
