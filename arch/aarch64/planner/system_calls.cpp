// Finds the `svc` instructions. A branch displaces just one instruction, so nothing can jump into
// the middle of it.
#include "arch/system_calls.h"

#include "arch/aarch64/planner/relocation.h"

namespace mixtrace::planner {
namespace {

using namespace a64;
using Bytes = std::span<const std::uint8_t>;

constexpr Word kSvc = 0xd4000001;
constexpr std::uint8_t kSvcBytes[] = {0x01, 0x00, 0x00, 0xd4};
constexpr unsigned kNumberRegister = 8;

Instruction instruction_at(Bytes code, std::size_t index) {
  return Decoder::of_this_thread().decode(code.subspan(index * kSize));
}

// Other patches go on calls, on branches through slots, on nops and on landing pads.
bool can_displace(const Instruction& instruction) {
  return !instruction.is_unmovable && !instruction.is_call() && !instruction.is_indirect_branch() &&
         !is_hint(instruction.word) && instruction.word != kSvc;
}

// If straight code just before it sets that.
std::optional<long> number_of(Bytes code, std::size_t index) {
  constexpr std::size_t kFurthest = 8;
  for (std::size_t back = 1; back <= std::min(index, kFurthest); back++) {
    const Instruction setter = instruction_at(code, index - back);
    if ((setter.word & 0x7fe0001f) == (0x52800000 | kNumberRegister))
      return field(setter.word, 5, 16);
    if (setter.flow != Flow::kNext || setter.writes_register(kNumberRegister)) break;
  }
  return std::nullopt;
}

}  // namespace

std::span<const std::uint8_t> system_call_bytes() { return kSvcBytes; }

void add_system_calls(const symbols::ElfFile& file, const symbols::UnwindTable& /*table*/,
                      const symbols::UnwindTable::Entry& function, std::vector<SystemCall>& found) {
  Bytes code = file.bytes_from(function.start);
  code = code.first(std::min<std::size_t>(code.size(), function.end - function.start));
  const std::size_t count = code.size() / kSize;
  for (std::size_t index = 0, first_free = 0; index < count; index++) {
    if (word_at(code, index) != kSvc || !can_wait(number_of(code, index))) continue;
    SystemCall call{.address = function.start + index * kSize};
    if (index > first_free) {
      const Instruction before = instruction_at(code, index - 1);
      if (can_displace(before) && before.falls_through()) call.before = kSize;
    }
    if (index + 1 < count && can_displace(instruction_at(code, index + 1))) call.after = kSize;
    first_free = index + 2;
    found.push_back(call);
  }
}

}  // namespace mixtrace::planner
