// A patch replaces several bytes of code, and another thread may be running just those. So the
// recorder stops the other threads with ptrace while the runtime patches. A thread that has stopped
// among the patched bytes is moved to the relocated copy of its instruction.
#pragma once

#include <functional>

#include "planner/module_plan.h"
#include "recorder/process/image.h"

namespace mixtrace::recorder {

// Runs `apply` while all threads but `asking_tid` are held, and lets none go on among the patched
// bytes of `plan`, which is that of `module`. Throws Error, without having run it, if that cannot
// be done. No other thread may change `image`.
void patch_beside_threads(int pid, int asking_tid, const Image& image,
                          const planner::LoadedModule& module, const planner::ModulePlan& plan,
                          const std::function<void()>& apply);

}  // namespace mixtrace::recorder
