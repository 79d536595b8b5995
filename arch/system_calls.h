// What each architecture adds to find_system_calls().
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "arch/code_facts.h"
#include "protocol/plan.h"
#include "symbols/unwind_table.h"

namespace mixtrace::planner {

// False for a system call that is always quick, or that does not come back as others do.
bool can_wait(std::optional<long> number);

// The instruction that makes one.
std::span<const std::uint8_t> system_call_bytes();

// Adds those of one function that can wait, by address.
void add_system_calls(const symbols::ElfFile& file, const symbols::UnwindTable& table,
                      const symbols::UnwindTable::Entry& function, std::vector<SystemCall>& found);

}  // namespace mixtrace::planner
