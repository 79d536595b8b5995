#include "arch/x86_64/decoder/recent_instructions.h"

#include <cstring>

namespace mixtrace::planner {
namespace {

using Bytes = std::span<const std::uint8_t>;

bool is_rip_relative(std::uint8_t modrm) { return (modrm & 0xc7) == 0x05; }

// Completes an instruction whose ModRM byte is at `at`.
Instruction with_operand(Bytes bytes, std::size_t at, bool has_immediate) {
  if (at >= bytes.size()) return {};
  const std::uint8_t modrm = bytes[at++];
  const int mode = modrm >> 6;
  bool long_displacement = mode == 2 || is_rip_relative(modrm);
  if (mode != 3 && (modrm & 7) == 4) {
    if (at >= bytes.size()) return {};
    const std::uint8_t sib = bytes[at++];
    long_displacement |= mode == 0 && (sib & 7) == 5;
  }
  const std::size_t size = at +
                           (long_displacement ? 4
                            : mode == 1       ? 1
                                              : 0) +
                           (has_immediate ? 1 : 0);
  if (size > bytes.size()) return {};
  Instruction result{.size = static_cast<std::uint8_t>(size)};
  if (is_rip_relative(modrm)) {
    result.rip_offset = static_cast<std::uint8_t>(at);
    std::memcpy(&result.distance, &bytes[at], sizeof result.distance);
  }
  return result;
}

Instruction with_opcode(Bytes bytes, std::size_t at, int map) {
  if (at >= bytes.size()) return {};
  const std::uint8_t opcode = bytes[at];
  const bool shift_or_shuffle =
      (opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
  return with_operand(bytes, at + 1, map == 3 || (map == 1 && shift_or_shuffle));
}

}  // namespace

Instruction decode_vector_instruction(Bytes bytes) {
  if (bytes.size() < 6 || bytes[0] != 0x62) return {};
  const int map = bytes[1] & 7;
  // Maps 4 and 7 hold general-purpose instructions, with other rules.
  if (map == 0 || map == 4 || map == 7) return {};
  return with_opcode(bytes, 4, map);
}

Instruction decode_recent_instruction(Bytes bytes) {
  if (bytes.size() < 3) return {};
  if (bytes[0] == 0xc5) return with_opcode(bytes, 2, 1);
  if (bytes[0] == 0xc4) {
    const int map = bytes[1] & 0x1f;
    return map >= 1 && map <= 3 ? with_opcode(bytes, 3, map) : Instruction{};
  }
  std::size_t at = 0;
  if (bytes[at] == 0x66 || bytes[at] == 0xf2 || bytes[at] == 0xf3) at++;
  if ((bytes[at] & 0xf0) == 0x40) at++;
  if (at + 2 >= bytes.size() || bytes[at] != 0x0f) return {};
  Instruction result;
  const std::uint8_t opcode = bytes[at + 1];
  if (opcode == 0x38 || opcode == 0x3a) result = with_opcode(bytes, at + 2, opcode == 0x38 ? 2 : 3);
  if (opcode == 0x01 || opcode == 0x1e || opcode == 0xae || opcode == 0xc7) {
    result = with_operand(bytes, at + 2, false);
    result.is_slow = true;  // Some of these wait.
  }
  return result;
}

std::uint8_t find_rip_displacement(Bytes instruction, std::int32_t displacement) {
  for (std::size_t at = 2; at + sizeof displacement <= instruction.size(); at++) {
    if (is_rip_relative(instruction[at - 1]) &&
        std::memcmp(&instruction[at], &displacement, sizeof displacement) == 0) {
      return static_cast<std::uint8_t>(at);
    }
  }
  return 0;
}

}  // namespace mixtrace::planner
