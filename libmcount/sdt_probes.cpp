#include "libmcount/sdt_probes.h"

#include "libmcount/capture.h"
#include "libmcount/event_log.h"
#include "libmcount/filters.h"
#include "libmcount/labels.h"
#include "libmcount/modules.h"
#include "libmcount/threads.h"
#include "runtime/values.h"

namespace mixtrace::runtime {
namespace {

constexpr std::uint64_t kTrapBit = signal_bit(SIGTRAP);

}  // namespace

constinit bool probes_trap = false;

void prepare_for_probes() {
  probes_trap = event_settings() != nullptr && event_settings()->has_probes != 0;
  if (probes_trap)
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kTrapBit, nullptr, sizeof kTrapBit);
}

bool handle_probe(const siginfo_t& info, ucontext_t& context) {
  if (!probes_trap || info.si_signo != SIGTRAP || info.si_code <= 0) return false;
  const std::uint64_t address = machine::trap_address(context);
  const Displacement displacement(address);
  const SiteInfo probe = find_known_label(displacement ? displacement.original() : address);
  if ((probe.flags & SiteInfo::kTrap) == 0) return false;
  machine::set_program_counter(context, address + machine::kProbeTrapSize);
  const ThreadAccess thread(machine::stack_pointer(context));
  if (!thread) {
    count_refused_entry();
  } else if (admits_event(*thread)) {
    log_marker(*thread, probe.function, (*thread).last_time = read_clock(), {});
  }
  return true;
}

void leave_traps_unblocked(sigset_t& mask) { mask.__val[0] &= ~kTrapBit; }

}  // namespace mixtrace::runtime
