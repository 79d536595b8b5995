// Finds the `syscall` instructions, and room for a jump on either side of each.
#include <algorithm>
#include <cstring>

#include "arch/system_calls.h"
#include "arch/x86_64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

constexpr std::uint8_t kSystemCall[] = {0x0f, 0x05};
constexpr std::size_t kLongestWindow = sizeof protocol::Patch::expected;

struct Decoded {
  std::uint64_t address;
  Instruction instruction;
  const std::uint8_t* bytes;

  bool is_system_call() const {
    return instruction.size == sizeof kSystemCall &&
           std::memcmp(bytes, kSystemCall, sizeof kSystemCall) == 0;
  }
};

// It stops at bytes that it cannot decode.
std::vector<Decoded> decode(const symbols::ElfFile& file,
                            const symbols::UnwindTable::Entry& entry) {
  std::vector<Decoded> all;
  const std::span<const std::uint8_t> code = file.bytes_from(entry.start);
  for (std::uint64_t offset = 0; offset < std::min(entry.end - entry.start, code.size());) {
    const Instruction instruction = Decoder::of_this_thread().decode(code.subspan(offset));
    if (instruction.size == 0) break;
    all.push_back({entry.start + offset, instruction, &code[offset]});
    offset += instruction.size;
  }
  return all;
}

class Function {
 public:
  Function(const symbols::ElfFile& file, const symbols::UnwindTable& table,
           const symbols::UnwindTable::Entry& entry)
      : code_(decode(file, entry)) {
    const auto is_whole = [](const std::vector<Decoded>& code, const auto& of) {
      return !code.empty() && code.back().address + code.back().instruction.size == of.end;
    };
    knows_all_targets_ = is_whole(code_, entry);
    note_targets(code_);
    // A cold part jumps back into the middle of its function.
    std::set<const symbols::UnwindTable::Entry*> others;
    for (const std::uint64_t target : targets_) others.insert(table.entry_holding(target));
    for (const symbols::UnwindTable::Entry* other : others) {
      if (other == nullptr || other == &entry) continue;
      for (const Decoded& next : decode(file, *other)) {
        if (next.instruction.is_direct_branch())
          targets_.insert(next.instruction.target(next.address));
      }
    }
  }

  void add_system_calls(std::vector<SystemCall>& found) const {
    std::uint64_t taken_until = 0;
    for (std::size_t index = 0; index < code_.size(); index++) {
      if (!code_[index].is_system_call() || !can_wait(number_of(index))) continue;
      SystemCall call{.address = code_[index].address, .after = room_after(index)};
      if (const std::uint8_t before = room_before(index); call.address - before >= taken_until)
        call.before = before;
      taken_until = call.address + sizeof kSystemCall + call.after;
      found.push_back(call);
    }
  }

 private:
  void note_targets(const std::vector<Decoded>& code) {
    for (const auto& [address, instruction, bytes] : code) {
      if (instruction.is_direct_branch() && !instruction.is_call())
        targets_.insert(instruction.target(address));
      knows_all_targets_ &= instruction.flow != Flow::kIndirectJump || instruction.has_slot();
    }
  }

  bool is_target(std::size_t index) const {
    return !knows_all_targets_ || targets_.contains(code_[index].address);
  }

  // Other patches go on calls, on branches through slots, and on nops.
  bool can_move(std::size_t index) const {
    const Instruction& instruction = code_[index].instruction;
    return !instruction.is_unmovable && !instruction.is_call() && !instruction.is_padding &&
           !instruction.is_indirect_branch() && !code_[index].is_system_call();
  }

  // If the instruction just before it sets that.
  std::optional<long> number_of(std::size_t index) const {
    constexpr std::uint8_t kMoveToEax = 0xb8, kMoveToRax[] = {0x48, 0xc7, 0xc0};
    if (index == 0 || targets_.contains(code_[index].address)) return std::nullopt;
    const Decoded& setter = code_[index - 1];
    const bool sets_number =
        setter.bytes[0] == kMoveToEax ||
        (setter.instruction.size == 7 && std::memcmp(setter.bytes, kMoveToRax, 3) == 0);
    if (!sets_number) return std::nullopt;
    std::int32_t number = 0;
    std::memcpy(&number, code_[index].bytes - sizeof number, sizeof number);
    return number;
  }

  std::uint8_t room_before(std::size_t index) const {
    std::size_t size = 0;
    for (std::size_t first = index; first-- > 0 && can_move(first);) {
      if (!code_[first].instruction.falls_through()) break;
      size += code_[first].instruction.size;
      if (size >= kJumpSize) return size <= kLongestWindow ? size : 0;
      if (is_target(first)) break;
    }
    return 0;
  }

  std::uint8_t room_after(std::size_t index) const {
    std::size_t size = 0;
    for (std::size_t last = index + 1; last < code_.size() && can_move(last); last++) {
      if (size > 0 && is_target(last)) break;
      size += code_[last].instruction.size;
      if (size >= kJumpSize) return size <= kLongestWindow ? size : 0;
      if (code_[last].instruction.falls_through()) continue;
      // No jump leads to the padding after the end of a path.
      const bool is_padded = last + 1 < code_.size() && code_[last + 1].instruction.is_padding &&
                             !is_target(last + 1) &&
                             size + code_[last + 1].instruction.size >= kJumpSize;
      return is_padded ? size : 0;
    }
    return 0;
  }

  const std::vector<Decoded> code_;
  std::set<std::uint64_t> targets_;
  bool knows_all_targets_ = true;
};

}  // namespace

std::span<const std::uint8_t> system_call_bytes() { return kSystemCall; }

void add_system_calls(const symbols::ElfFile& file, const symbols::UnwindTable& table,
                      const symbols::UnwindTable::Entry& function, std::vector<SystemCall>& found) {
  Function(file, table, function).add_system_calls(found);
}

}  // namespace mixtrace::planner
