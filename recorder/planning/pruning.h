// Under a time filter most functions need no hook.
//
// A function without cycles, indirect branches and system calls, which calls only functions like
// itself, runs a bounded number of instructions. If that is far below the threshold it is pruned.
// If it is bounded but for callees that are timed, it is a wrapper: it is hooked, so that depths
// come out right, but it takes its times from those callees and reads no clock.
#pragma once

#include <cstdint>
#include <span>

#include "recorder/planning/loaded_module.h"

namespace mixtrace::recorder {

void prune(const ModuleList& all, std::span<LoadedModule* const> fresh,
           std::uint64_t min_duration_ns);

}  // namespace mixtrace::recorder
