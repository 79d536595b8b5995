// The jump tables of compilers.
//
//   position-independent   lea TABLE(%rip), %B ... load (%B, %I, 4); add %B, %X; jmp *%X
//   otherwise              jmp *TABLE(, %I, 8)   or   mov TABLE(, %I, 8), %X; jmp *%X
#include <algorithm>
#include <cstring>
#include <optional>

#include "arch/function_scan.h"

namespace mixtrace::planner {
namespace {

using Node = ScannedInstruction;

constexpr std::size_t kLongestTable = 65536;
constexpr std::size_t kLongestPattern = 8;  // Instructions.
constexpr std::uint8_t kAdd = 0x01, kLoad = 0x8b, kLea = 0x8d, kJump = 0xff;

// Of an instruction with a one-byte opcode and a ModRM byte.
struct Operands {
  std::uint8_t opcode = 0;
  int reg = 0;
  std::optional<int> other_register;
  std::optional<std::uint32_t> absolute_table;  // TABLE(, %I, 8)
};

Operands operands_of(const symbols::ElfFile& file, const Node& node) {
  constexpr std::uint8_t kNoTrack = 0x3e;
  std::span<const std::uint8_t> bytes = file.bytes_from(node.address).first(node.instruction.size);
  if (bytes.size() > 1 && bytes[0] == kNoTrack) bytes = bytes.subspan(1);
  const int rex = (bytes[0] & 0xf0) == 0x40 ? bytes[0] : 0;
  if (rex != 0) bytes = bytes.subspan(1);
  if (bytes.size() < 2) return {};
  const int modrm = bytes[1];
  Operands operands{.opcode = bytes[0], .reg = (modrm >> 3 & 7) | (rex & 4) << 1};
  if (modrm >= 0xc0) operands.other_register = (modrm & 7) | (rex & 1) << 3;
  if ((modrm & 0xc7) == 0x04 && bytes.size() == 7 && (bytes[2] & 0xc7) == 0xc5)
    std::memcpy(&operands.absolute_table.emplace(), &bytes[3], sizeof(std::uint32_t));
  return operands;
}

class JumpTable {
 public:
  JumpTable(const symbols::ElfFile& file, std::span<const Node> nodes, std::size_t jump,
            const std::function<bool(std::uint64_t)>& is_case)
      : file_(file), nodes_(nodes), jump_(jump), is_case_(is_case) {}

  std::vector<std::uint64_t> cases() {
    const Operands jump = operands_of(file_, nodes_[jump_]);
    if (jump.opcode != kJump) return {};
    if (jump.absolute_table) {
      read_table<std::uint64_t>(*jump.absolute_table, 0);
    } else if (jump.other_register && jump_ > 0 && runs_straight_from(jump_ - 1)) {
      const Operands last = operands_of(file_, nodes_[jump_ - 1]);
      if (last.opcode == kLoad && last.absolute_table && last.reg == jump.other_register)
        read_table<std::uint64_t>(*last.absolute_table, 0);
      if (last.opcode == kAdd && last.other_register == jump.other_register)
        read_relative_tables(last.reg);
    }
    return std::move(cases_);
  }

 private:
  static bool takes_address(const Node& node) {
    return node.instruction.is_lea && node.instruction.rip_offset != 0;
  }

  bool runs_straight_from(std::size_t first) const {
    return std::none_of(nodes_.begin(), nodes_.end(), [&](const Node& node) {
      return node.branch > first && node.branch <= jump_;
    });
  }

  // An address that was taken further away may be that of any table.
  void read_relative_tables(int base) {
    for (std::size_t at = jump_; at-- > 0 && jump_ - at <= kLongestPattern;) {
      const Node& node = nodes_[at];
      if (node.instruction.flow != Flow::kNext) break;
      const Operands operands = operands_of(file_, node);
      if (operands.opcode == kLea && takes_address(node) && operands.reg == base &&
          runs_straight_from(at))
        return read_relative_table(node);
    }
    for (const Node& node : nodes_) {
      if (takes_address(node)) read_relative_table(node);
    }
  }

  void read_relative_table(const Node& lea) {
    const std::uint64_t table = lea.instruction.target(lea.address);
    read_table<std::int32_t>(table, table);
  }

  template <typename Entry>
  void read_table(std::uint64_t table, std::uint64_t base) {
    const std::span<const std::uint8_t> bytes = file_.bytes_from(table);
    const std::size_t size = std::min<std::uint64_t>(
        {bytes.size(), kLongestTable * sizeof(Entry), next_table_after(table) - table});
    for (std::size_t at = 0; at + sizeof(Entry) <= size; at += sizeof(Entry)) {
      Entry entry = 0;
      std::memcpy(&entry, &bytes[at], sizeof entry);
      if (!is_case_(base + entry)) return;
      cases_.push_back(base + entry);
    }
  }

  std::uint64_t next_table_after(std::uint64_t table) const {
    std::uint64_t next = UINT64_MAX;
    for (const Node& node : nodes_) {
      const std::uint64_t address = node.instruction.target(node.address);
      if (takes_address(node) && address > table) next = std::min(next, address);
    }
    return next;
  }

  const symbols::ElfFile& file_;
  std::span<const Node> nodes_;
  std::size_t jump_;
  const std::function<bool(std::uint64_t)>& is_case_;
  std::vector<std::uint64_t> cases_;
};

}  // namespace

std::vector<std::uint64_t> targets_of_jump_table(
    const symbols::ElfFile& file, std::span<const Node> nodes, std::size_t jump,
    const std::function<bool(std::uint64_t)>& is_case) {
  // The search is quadratic, and so large a function is timed anyway.
  constexpr std::size_t kMostInstructions = 8192;
  if (nodes.size() > kMostInstructions) return {};
  return JumpTable(file, nodes, jump, is_case).cases();
}

}  // namespace mixtrace::planner
