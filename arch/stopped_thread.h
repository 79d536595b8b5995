// The registers of a thread that ptrace has stopped, and its way out of bytes that get patched.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "protocol/plan.h"

namespace mixtrace::planner {

// Each architecture defines these four.

// The one that it runs first when it goes on: a system call, if the kernel will repeat that.
std::uint64_t next_instruction(const user_regs_struct& registers);
void set_next_instruction(user_regs_struct& registers, std::uint64_t address);
// Some waits fail with EINTR when their thread is stopped. This has them made again instead.
void repeat_interrupted_wait(user_regs_struct& registers);
void set_dwarf_registers(const user_regs_struct& from, std::uint64_t* registers);

// Where the instruction at this address has been moved to, if it has been.
using MovedTo = std::function<std::optional<std::uint64_t>(std::uint64_t)>;

// Where a thread goes on that stands at `address`, among the bytes that the patch replaces.
std::uint64_t way_out(const protocol::Patch& patch, std::uint64_t address, const MovedTo& moved_to);

}  // namespace mixtrace::planner
