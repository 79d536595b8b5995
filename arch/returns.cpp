#include "arch/returns.h"

#include <algorithm>
#include <set>

#include "arch/plan_writer.h"
#include "decoder/decoder.h"

namespace mixtrace::planner {
namespace {

using Part = symbols::UnwindTable::Entry;

constexpr std::size_t kMostParts = 8;

struct DecodedFunction {
  std::uint64_t address;
  Instruction instruction;
};

class ReturnFinder {
 public:
  ReturnFinder(const symbols::ElfFile& file, const symbols::UnwindTable& table,
               const ReturnSearch& search)
      : file_(file), table_(table), search_(search) {}

  std::optional<Returns> find(std::uint64_t entry) {
    const Part* const first = table_.entry_holding(entry);
    if (first == nullptr || first->start != entry) return std::nullopt;
    parts_ = {first};
    std::vector<std::vector<DecodedFunction>> codes;
    while (codes.size() < parts_.size()) {
      const Part& part = *parts_[codes.size()];
      if (parts_.size() > kMostParts || !sweep(part, codes.emplace_back())) return std::nullopt;
    }
    for (const std::vector<DecodedFunction>& code : codes) {
      for (std::size_t index = 0; index < code.size(); index++) {
        if (code[index].instruction.flow == Flow::kReturn && !add_site(code, index))
          return std::nullopt;
      }
    }
    return found_;
  }

 private:
  bool sweep(const Part& part, std::vector<DecodedFunction>& code) {
    for (std::uint64_t address = part.start; address < part.end;) {
      const Instruction instruction = Decoder::of_this_thread().decode(file_.bytes_from(address));
      if (instruction.size == 0 || !follow(address, instruction)) return false;
      code.push_back({address, instruction});
      address += instruction.size;
    }
    return true;
  }

  bool follow(std::uint64_t address, const Instruction& instruction) {
    const std::uint64_t target = instruction.target(address);
    if (instruction.flow == Flow::kIndirectJump) {
      if (instruction.has_slot()) found_.tail_slots.push_back(target);
      return instruction.has_slot() || search_.has_no_jump_table;
    }
    if (!instruction.is_direct_branch() || instruction.is_call()) return true;
    targets_.insert(target);
    if (symbols::is_in_plt(file_, target)) {
      found_.tail_slots.push_back(slot_of_stub(file_, target).value_or(0));
      return true;
    }
    const Part* const part = table_.entry_holding(target);
    if (part == nullptr) return false;
    if (std::ranges::count(parts_, part) != 0) return true;
    parts_.push_back(part);
    return table_.frame_at(*part, part->start) != symbols::StartFrame::kCalled ||
           search_.may_follow(part->start);
  }

  // The filler that aligns the next block. A landing pad may look like filler too, but no branch
  // leads to what follows that.
  std::uint64_t padding_after(const std::vector<DecodedFunction>& code, std::size_t index) const {
    std::uint64_t size = 0;
    while (++index < code.size() && !targets_.contains(code[index].address)) {
      if (!code[index].instruction.is_padding) return 0;
      size += code[index].instruction.size;
    }
    return size;
  }

  bool add_site(const std::vector<DecodedFunction>& code, std::size_t index) {
    const std::uint64_t own_size = code[index].instruction.size;
    const std::uint64_t after = own_size + padding_after(code, index);
    std::uint64_t before = 0;
    for (std::size_t first = index; before + after < PlanWriter::jump_size();) {
      if (first == 0 || targets_.contains(code[first].address)) return false;
      const Instruction& moved = code[--first].instruction;
      if (!moved.falls_through() || moved.is_call() || moved.is_unmovable || moved.is_slow)
        return false;
      before += moved.size;
    }
    found_.sites.push_back(
        {code[index].address, static_cast<std::uint32_t>(before),
         static_cast<std::uint32_t>(std::max(before + own_size, PlanWriter::jump_size()))});
    return true;
  }

  const symbols::ElfFile& file_;
  const symbols::UnwindTable& table_;
  const ReturnSearch& search_;
  std::vector<const Part*> parts_;  // The function, its cold part, and those that it jumps on to.
  std::set<std::uint64_t> targets_;
  Returns found_;
};

}  // namespace

std::optional<Returns> find_returns(const symbols::ElfFile& file, const symbols::UnwindTable& table,
                                    std::uint64_t entry, const ReturnSearch& search) {
  return ReturnFinder(file, table, search).find(entry);
}

}  // namespace mixtrace::planner
