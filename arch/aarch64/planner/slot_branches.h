// The stubs of a PLT, whichever linker made it.
#pragma once

#include <cstdint>
#include <span>

namespace mixtrace::planner {

// From the stub's adrp to the end of its branch. 0 if no stub starts here.
std::size_t plt_stub_size(std::span<const std::uint8_t> code);

}  // namespace mixtrace::planner
