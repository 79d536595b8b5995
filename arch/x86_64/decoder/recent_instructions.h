// Instructions that capstone 4 does not know, or gets wrong. All have a regular shape, and none
// branches, so their length and memory operand are all that we need.
#pragma once

#include <cstdint>
#include <span>

#include "arch/x86_64/decoder/decoder.h"

namespace mixtrace::planner {

// Any AVX-512 (EVEX) instruction. Gives size 0 for everything else.
Instruction decode_vector_instruction(std::span<const std::uint8_t> bytes);

// For bytes that capstone has refused: VEX forms, shadow-stack and protection-key instructions.
Instruction decode_recent_instruction(std::span<const std::uint8_t> bytes);

// The offset of a rip-relative operand's displacement in its instruction, or 0.
std::uint8_t find_rip_displacement(std::span<const std::uint8_t> instruction,
                                   std::int32_t displacement);

}  // namespace mixtrace::planner
