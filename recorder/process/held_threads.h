// Keeps a process's threads still with ptrace, while code that they may be running is patched.
#pragma once

#include <functional>

#include "planner/module_plan.h"
#include "recorder/services/plan_service.h"

namespace mixtrace::recorder {

// Runs `apply` while all threads but `asking_tid` are held, and lets none go on among the patched
// bytes of `plan`, which is that of `module`. Throws Error, without having run it, if that cannot
// be done. No other thread may change `image`.
void patch_beside_threads(int pid, int asking_tid, const Image& image,
                          const planner::LoadedModule& module, const planner::ModulePlan& plan,
                          const std::function<void()>& apply);

}  // namespace mixtrace::recorder
