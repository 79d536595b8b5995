// Decides for each function whether its entry can take a jump.
#include "arch/code_facts.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "arch/x86_64/planner/function_scan.h"
#include "arch/x86_64/planner/relocation.h"
#include "utils/files.h"
#include "utils/parallel.h"
#include "utils/progress.h"

namespace mixtrace::planner {
namespace {

using symbols::FunctionSymbol;

constexpr std::size_t kFunctionsPerTask = 256;
constexpr std::uint64_t kLongestPadding = 256;

void note_pointers_in_data(const symbols::ElfFile& file, References& references) {
  for (const std::uint64_t pointer : file.relocated_pointers()) {
    references.add(pointer, References::kAddressTaken);
  }
  if (file.is_position_independent()) return;
  // At a fixed address, pointers need no relocation. Older linkers put constants with the code.
  for (const symbols::Segment& segment : file.segments()) {
    const std::span<const std::uint8_t> bytes =
        file.bytes_from((segment.address + 7) & ~std::uint64_t{7});
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], sizeof word);
      if (word != 0 && word >> 31 == 0) references.add(word, References::kAddressTaken);
    }
  }
}

// Chooses the place of each function's jump, using the padding between functions where needed.
class EntryChooser {
 public:
  EntryChooser(const symbols::ElfFile& file, std::span<const FunctionSymbol> functions,
               const std::vector<FunctionScan>& scans, const References& references)
      : file_(file),
        functions_(functions),
        scans_(scans),
        references_(references),
        padding_taken_(functions.size()) {}

  Obstacle check_long_jump(std::size_t index) {
    if (!is_function(index)) return Obstacle::kNotAFunction;
    if (scans_[index].loops_to_entry) return Obstacle::kLoopToEntry;
    return check_jump(index, kJumpSize);
  }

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

  bool is_function(std::size_t index) const {
    const FunctionSymbol& function = functions_[index];
    const FunctionScan& scan = scans_[index];
    if (function.start_frame == symbols::StartFrame::kOther || is_cold_part(function.name) ||
        scan.calls_itself_midway || function.address == file_.entry_point()) {
      return false;
    }
    if (!function.name.empty() || references_.has(index, References::kCalled)) return true;
    // Without a name, a cold part of a function that has no frame looks much like a function.
    if (references_.has(index, References::kBranchedTo)) return false;
    return references_.has(index, References::kAddressTaken) ||
           (references_.has(index, References::kJumpedTo) && !scan.acts_as_part);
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
  const std::vector<FunctionScan>& scans_;
  const References& references_;
  std::vector<std::uint64_t> padding_taken_;
  Decoder& decoder_ = Decoder::of_this_thread();
};

std::vector<FunctionScan> scan_functions(const symbols::ElfFile& file,
                                         std::span<const FunctionSymbol> functions,
                                         References& references) {
  std::vector<FunctionScan> scans(functions.size());
  std::vector<std::unique_ptr<FunctionScanner>> scanners(usable_cpus());
  const std::size_t tasks = (functions.size() + kFunctionsPerTask - 1) / kFunctionsPerTask;
  Progress progress("reading the code of " + std::string(file_name(file.path())), tasks);
  parallel_for(tasks, scanners.size(), [&](std::size_t task, unsigned worker) {
    if (!scanners[worker])
      scanners[worker] = std::make_unique<FunctionScanner>(file, functions, references);
    const std::size_t end = std::min(functions.size(), (task + 1) * kFunctionsPerTask);
    for (std::size_t index = task * kFunctionsPerTask; index < end; index++) {
      scans[index] = scanners[worker]->scan(functions[index]);
    }
    progress.advance(1);
  });
  return scans;
}

}  // namespace

ModuleFacts analyse_code(const symbols::ElfFile& file, std::span<const FunctionSymbol> functions) {
  References references(functions);
  const std::vector<FunctionScan> scans = scan_functions(file, functions, references);
  note_pointers_in_data(file, references);

  ModuleFacts facts;
  EntryChooser chooser(file, functions, scans, references);
  for (std::size_t index = 0; index < functions.size(); index++) {
    const FunctionScan& scan = scans[index];
    facts.functions.push_back({.instruction_count = scan.instruction_count,
                               .first_call = static_cast<std::uint32_t>(facts.calls.size()),
                               .call_count = static_cast<std::uint32_t>(scan.calls.size()),
                               .first_hazard = static_cast<std::uint32_t>(facts.hazards.size()),
                               .hazard_count = static_cast<std::uint32_t>(scan.hazards.size()),
                               .flags = scan.flags,
                               .obstacle = chooser.check_long_jump(index)});
    if (references.has(index, References::kFlagsRead))
      facts.functions.back().flags |= FunctionFacts::kNeedsRealCaller;
    facts.calls.insert(facts.calls.end(), scan.calls.begin(), scan.calls.end());
    facts.hazards.insert(facts.hazards.end(), scan.hazards.begin(), scan.hazards.end());
  }
  for (std::size_t index = 0; index < functions.size(); index++) {
    FunctionFacts& function = facts.functions[index];
    if (function.obstacle < Obstacle::kTooSmall || function.obstacle == Obstacle::kLoopToEntry)
      continue;
    function.relay = chooser.find_relay(index);
    if (function.relay != 0) function.obstacle = Obstacle::kNone;
  }
  return facts;
}

FunctionFacts analyse_function(const symbols::ElfFile& file, const FunctionSymbol& function) {
  const std::span functions(&function, 1);
  References references(functions);
  const std::vector<FunctionScan> scans{
      FunctionScanner(file, functions, references).scan(function)};
  return {.flags = scans[0].flags,
          .obstacle = EntryChooser(file, functions, scans, references).check_long_jump(0)};
}

}  // namespace mixtrace::planner
