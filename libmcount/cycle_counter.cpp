#include "libmcount/cycle_counter.h"

#include <sys/prctl.h>

#include "libmcount/process.h"
#include "libmcount/threads.h"

constinit std::atomic<bool> mixtrace_counter_may_fault{false};

namespace mixtrace::runtime {
namespace {

bool is_counter_forbidden() {
  int mode = PR_TSC_ENABLE;
  system_call(SYS_prctl, PR_GET_TSC, &mode);
  return mode == PR_TSC_SIGSEGV;
}

}  // namespace

void expect_forbidden_counter() {
  mixtrace_counter_may_fault = true;
  divert();
}

Ticks read_guarded_cycle_counter() {
  if (!is_counter_forbidden()) return machine::read_cycle_counter();
  const BlockedSignals blocked;  // A handler must find it forbidden.
  system_call(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE);
  const Ticks now = machine::read_cycle_counter();
  system_call(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
  return now;
}

bool recover_from_counter_fault(const siginfo_t& info, ucontext_t& context) {
  if (!machine::may_be_counter_fault(info) || !is_counter_forbidden()) return false;
  expect_forbidden_counter();
  return is_runtime_code(machine::program_counter(context)) &&
         machine::finish_counter_reading(context, read_guarded_cycle_counter());
}

}  // namespace mixtrace::runtime
