// The ways to hear of calls. Each starts inside an OwnWork, and lasts as long as the
// interpreter.
#pragma once

#include "python/bridge/functions.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// From 3.12 on: sys.monitoring.
void start_monitoring(int restarts);
// Asks for the built-ins that this code calls. Does nothing unless monitoring has started.
void monitor_calls_in(Object* code);

// Up to 3.11: the frame evaluator of PEP 523, and the profile hook for built-ins.
void start_frame_hook();
// Puts our profile hook in or takes it out for the calling thread, and returns whether it was in.
bool use_profile_hook(bool wanted);
// The program is about to replace the calling thread's profile hook.
void give_up_profile_hook();

// In 3.11: built-ins at the places that call them, which makes the profile hook unnecessary.
void start_watching_call_sites();
void stop_watching_call_sites();
// Returns false if this code is left to the profile hook.
bool watch_call_sites(Object* code, Tag tag);
bool needs_profile_hook();

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
