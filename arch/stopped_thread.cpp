#include "arch/stopped_thread.h"

#include <span>

#include "decoder/decoder.h"

namespace mixtrace::planner {

// Relocation drops padding, and a jump that only padding precedes.
std::uint64_t way_out(const protocol::Patch& patch, std::uint64_t address,
                      const MovedTo& moved_to) {
  const std::span old_code(patch.expected, patch.expected_size);
  while (address < patch.address + patch.replacement_size) {
    const Instruction instruction =
        Decoder::of_this_thread().decode(old_code.subspan(address - patch.address));
    if (instruction.flow == Flow::kJump) return instruction.target(address);
    if (!instruction.is_padding) return moved_to(address).value_or(address);
    address += instruction.size;
  }
  return address;
}

}  // namespace mixtrace::planner
