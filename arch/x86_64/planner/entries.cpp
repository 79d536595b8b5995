// Decides for each function whether its entry can take a jump.
#include "arch/entries.h"

#include <algorithm>

#include "arch/x86_64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

using symbols::FunctionSymbol;

constexpr std::uint64_t kLongestPadding = 256;

// Chooses the place of each function's jump, using the padding between functions where needed.
class EntryChooser {
 public:
  explicit EntryChooser(const ScannedCode& code)
      : file_(code.file),
        functions_(code.functions),
        scans_(code.scans),
        references_(code.references),
        padding_taken_(functions_.size()) {}

  Obstacle check_long_jump(std::size_t index) { return check_jump(index, kJumpSize); }

  // Two bytes at the entry reach five in padding nearby. Call this after all check_long_jump().
  std::int8_t find_relay(std::size_t index) {
    if (check_jump(index, kShortJumpSize) != Obstacle::kNone) return 0;
    const std::uint64_t entry = functions_[index].address;
    for (std::size_t other = index < 8 ? 0 : index - 8;
         other <= index + 8 && other + 1 < functions_.size(); other++) {
      const std::uint64_t relay = end_of(other) + padding_taken_[other];
      const auto distance = static_cast<std::int64_t>(relay - entry);
      if (distance < INT8_MIN + kShortJumpSize || distance > INT8_MAX) continue;
      if (padding_after(other) < padding_taken_[other] + kJumpSize) continue;
      padding_taken_[other] += kJumpSize;
      return static_cast<std::int8_t>(distance);
    }
    return 0;
  }

 private:
  std::uint64_t end_of(std::size_t index) const {
    return functions_[index].address + functions_[index].size;
  }

  // The bytes up to the next function, if they are filler that never runs.
  std::uint64_t padding_after(std::size_t index) {
    if (index + 1 == functions_.size() || !scans_[index].ends_firmly ||
        references_.has(index, References::kIntoPadding)) {
      return 0;
    }
    const std::span<const std::uint8_t> code = file_.bytes_from(end_of(index));
    const std::uint64_t gap = functions_[index + 1].address - end_of(index);
    if (gap > kLongestPadding || gap > code.size()) return 0;
    std::uint64_t size = 0;
    while (size < gap) {
      const Instruction instruction = decoder_.decode(code.subspan(size));
      if (!instruction.is_padding && code[size] != kBreakpoint) return 0;
      size += instruction.size;
    }
    return size == gap ? gap : 0;
  }

  Obstacle check_jump(std::size_t index, unsigned size) {
    const FunctionSymbol& function = functions_[index];
    if ((references_.inner_targets(index) & ((1U << size) - 1)) != 0)
      return Obstacle::kJumpIntoEntry;
    if (function.size < size && function.size + padding_after(index) < size)
      return Obstacle::kTooSmall;
    if (displaced_size(decoder_, file_.bytes_from(function.address), size) == 0) {
      return Obstacle::kUnmovable;
    }
    if (function.size < size) {
      padding_taken_[index] = std::max<std::uint64_t>(padding_taken_[index], size - function.size);
    }
    return Obstacle::kNone;
  }

  const symbols::ElfFile& file_;
  std::span<const FunctionSymbol> functions_;
  std::span<const FunctionScan> scans_;
  const References& references_;
  std::vector<std::uint64_t> padding_taken_;
  Decoder& decoder_ = Decoder::of_this_thread();
};

}  // namespace

void choose_entries(const ScannedCode& code, std::span<FunctionFacts> facts) {
  EntryChooser chooser(code);
  for (std::size_t index = 0; index < facts.size(); index++) {
    if (facts[index].obstacle == Obstacle::kNone)
      facts[index].obstacle = chooser.check_long_jump(index);
  }
  for (std::size_t index = 0; index < facts.size(); index++) {
    FunctionFacts& function = facts[index];
    if (function.obstacle < Obstacle::kTooSmall || function.obstacle == Obstacle::kLoopToEntry)
      continue;
    function.relay = chooser.find_relay(index);
    if (function.relay != 0) function.obstacle = Obstacle::kNone;
  }
}

}  // namespace mixtrace::planner
