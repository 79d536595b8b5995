// SDT probes. A probe is a nop of one byte, which leaves room for nothing but a trap. The kernel
// kills a thread that traps while it blocks or ignores SIGTRAP, so under -E neither takes effect.
#pragma once

#include <csignal>

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

extern constinit bool probes_trap;

// Before the handler of SIGTRAP is installed.
void prepare_for_probes();

// Logs the event, if the signal is that of a probe. Returns whether it is.
bool handle_probe(const siginfo_t& info, ucontext_t& context);

void leave_traps_unblocked(sigset_t& mask);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
