#include "arch/code_facts.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "arch/entries.h"
#include "arch/plan_writer.h"
#include "utils/files.h"
#include "utils/parallel.h"
#include "utils/progress.h"

namespace mixtrace::planner {
namespace {

using symbols::FunctionSymbol;

constexpr std::size_t kFunctionsPerTask = 256;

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

bool is_function(const ScannedCode& code, std::size_t index) {
  const FunctionSymbol& function = code.functions[index];
  const FunctionScan& scan = code.scans[index];
  if (function.start_frame == symbols::StartFrame::kOther || is_cold_part(function.name) ||
      scan.calls_itself_midway || function.address == code.file.entry_point()) {
    return false;
  }
  if (!function.name.empty() || code.references.has(index, References::kCalled)) return true;
  // Without a name, a cold part of a function that has no frame looks much like a function.
  if (code.references.has(index, References::kBranchedTo)) return false;
  return code.references.has(index, References::kAddressTaken) ||
         (code.references.has(index, References::kJumpedTo) && !scan.acts_as_part);
}

// Libraries like greenlet hop between stacks in a function that shifts its own frame to the other
// stack. To start a new one it stays where it is, so it and its caller return twice: in the new
// stack, and in the copy of the old.
void spare_calls_that_return_twice(const ScannedCode& code, ModuleFacts& facts) {
  for (std::size_t shifter = 0; shifter < code.functions.size(); shifter++) {
    if (!code.scans[shifter].shifts_stack) continue;
    const std::uint64_t entry = code.functions[shifter].address;
    for (std::size_t index = 0; index < code.functions.size(); index++) {
      if (index == shifter || std::ranges::count(code.scans[index].calls, entry, &Call::target) > 0)
        facts.functions[index].flags |=
            FunctionFacts::kNeedsRealCaller | FunctionFacts::kHasOwnConvention;
    }
  }
}

ModuleFacts gather_facts(const ScannedCode& code) {
  ModuleFacts facts;
  for (std::size_t index = 0; index < code.functions.size(); index++) {
    const FunctionScan& scan = code.scans[index];
    facts.functions.push_back({.instruction_count = scan.instruction_count,
                               .first_call = static_cast<std::uint32_t>(facts.calls.size()),
                               .call_count = static_cast<std::uint32_t>(scan.calls.size()),
                               .first_hazard = static_cast<std::uint32_t>(facts.hazards.size()),
                               .hazard_count = static_cast<std::uint32_t>(scan.hazards.size()),
                               .cold_part = scan.cold_part,
                               .flags = scan.flags});
    FunctionFacts& function = facts.functions.back();
    if (scan.loops_to_entry) function.obstacle = Obstacle::kLoopToEntry;
    if (!is_function(code, index)) function.obstacle = Obstacle::kNotAFunction;
    if (code.references.has(index, References::kFlagsRead))
      function.flags |= FunctionFacts::kNeedsRealCaller | FunctionFacts::kHasOwnConvention;
    if (code.references.has(index, References::kAddressTaken))
      function.flags |= FunctionFacts::kIsAddressTaken;
    facts.calls.insert(facts.calls.end(), scan.calls.begin(), scan.calls.end());
    facts.hazards.insert(facts.hazards.end(), scan.hazards.begin(), scan.hazards.end());
  }
  spare_calls_that_return_twice(code, facts);
  choose_entries(code, facts.functions);
  return facts;
}

}  // namespace

ModuleFacts analyse_code(const symbols::ElfFile& file, std::span<const FunctionSymbol> functions) {
  References references(functions);
  const std::vector<FunctionScan> scans = scan_functions(file, functions, references);
  note_pointers_in_data(file, references);
  return gather_facts({file, functions, scans, references});
}

FunctionFacts analyse_function(const symbols::ElfFile& file, const FunctionSymbol& function) {
  // One that is shorter than a jump may use the padding up to where the next function could start.
  constexpr std::uint64_t kAlignment = 16;
  const std::uint64_t next = (function.address + function.size + kAlignment - 1) & -kAlignment;
  const FunctionSymbol both[] = {function, {.address = next}};
  const std::span functions(both, function.size < PlanWriter::jump_size() ? 2 : 1);
  References references(functions);
  const FunctionScan scans[] = {FunctionScanner(file, functions, references).scan(function), {}};
  const FunctionFacts facts =
      gather_facts({file, functions, {scans, functions.size()}, references}).functions[0];
  return {.flags = facts.flags, .obstacle = facts.obstacle};
}

}  // namespace mixtrace::planner
