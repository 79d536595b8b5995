// Unwinds the stack of a thread that stands still: in its crash handler, in a system call, or held.
#pragma once

#include <cstdint>
#include <vector>

#include "protocol/messages.h"
#include "recorder/process/image.h"

namespace mixtrace::recorder {

// An address inside each frame's current instruction, innermost first. There is only `crash.pc` if
// we may not read the process. No other thread may change `image`.
std::vector<std::uint64_t> unwind_remote_stack(int pid, const protocol::Crash& crash,
                                               const Image& image);

// Likewise, those at which the thread goes on when its signal handlers return.
std::vector<std::uint64_t> interrupted_instructions(int pid, const protocol::Crash& state,
                                                    const Image& image);

}  // namespace mixtrace::recorder
