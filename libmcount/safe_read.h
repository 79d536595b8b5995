// Reads memory of the program through an address that may be wrong.
#pragma once

#include "libmcount/state.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// Costs a system call.
bool is_page_readable(std::uint64_t address);

// Never faults. Returns how many bytes there were from the start. `size` is at most a page.
std::uint32_t read_safely(const Thread& thread, std::uint64_t address, void* to,
                          std::uint32_t size);

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
