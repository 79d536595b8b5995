// The two ways to hear of calls. Each starts inside an OwnWork, and lasts as long as the
// interpreter.
#pragma once

#include "python/bridge/api.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// From 3.12 on: sys.monitoring.
void start_monitoring(int restarts);
// Asks for the built-ins that this code calls. Does nothing unless monitoring has started.
void monitor_calls_in(Object* code);

// Up to 3.11: the frame evaluator of PEP 523, and the profile hook for built-ins.
void start_frame_hook();
// The program is about to replace the calling thread's profile hook.
void give_up_profile_hook();

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
