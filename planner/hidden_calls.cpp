#include "planner/hidden_calls.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/files/plumbing.h"
#include "planner/hook_counts.h"
#include "utils/files.h"

namespace mixtrace::planner {
namespace {

constexpr std::size_t kMostNames = 3;

std::string name_of(ModuleFile& file, std::size_t function, symbols::DemangleStyle style) {
  return symbols::demangle(file.name_of(file.functions()[function]), style);
}

// One that only jumps on has left the stack by the time that anything is slow.
bool can_hide_time(const ModuleFacts& all, const FunctionFacts& facts) {
  const bool only_jumps_on =
      facts.has(FunctionFacts::kJumpsIndirectly) && facts.obstacle == Obstacle::kTooSmall;
  return (facts.has(FunctionFacts::kUnbounded) && !only_jumps_on) ||
         std::ranges::any_of(all.calls_of(facts),
                             [](const Call& call) { return call.is_tail == 0; });
}

}  // namespace

// Nobody can rebuild the system's libraries, and samples do not look inside them.
std::vector<std::size_t> find_hiding_places(const LoadedModule& module) {
  std::vector<std::size_t> found;
  const symbols::ElfFile& elf = module.file->elf();
  if (!module.ref.is_executable && is_runtime_library(elf.soname(), elf.path())) return found;
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    const Choice& choice = module.functions[index];
    if (choice.fate == Fate::kSkipped && choice.reason != SkipReason::kReserved &&
        can_hide_time(module.file->facts(), module.file->facts().functions[index])) {
      found.push_back(index);
    }
  }
  return found;
}

std::string describe_hidden_call(ModuleFile& file, std::size_t function, SkipReason reason,
                                 symbols::DemangleStyle style) {
  return fmt::format(
      "slow calls of {} in {} may be missing: it was seen to run or wait for longer than -t, but "
      "it "
      "could not be hooked, because {}; build it with -fpatchable-function-entry=5",
      name_of(file, function, style), file_name(file.elf().path()), explain(reason));
}

std::map<std::size_t, std::set<std::size_t>> find_callers(const LoadedModule& module,
                                                          const std::vector<std::size_t>& places) {
  ModuleFile& file = *module.file;
  const ModuleFacts& facts = file.facts();
  std::map<std::uint64_t, std::size_t> by_address;
  std::vector<std::size_t> behind_pointers;
  for (const std::size_t place : places) {
    by_address[file.functions()[place].address] = place;
    // One more than is named shows that there are others.
    if (facts.functions[place].has(FunctionFacts::kIsAddressTaken) &&
        behind_pointers.size() <= kMostNames) {
      behind_pointers.push_back(place);
    }
  }
  std::map<std::size_t, std::set<std::size_t>> callers;
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    if (module.functions[index].fate != Fate::kHooked) continue;
    const FunctionFacts& function = facts.functions[index];
    for (const Call& call : facts.calls_of(function)) {
      if (const auto place = by_address.find(call.target); place != by_address.end())
        callers[index].insert(place->second);
    }
    if (!behind_pointers.empty() && (function.has(FunctionFacts::kCallsIndirectly) ||
                                     function.has(FunctionFacts::kJumpsIndirectly))) {
      callers[index].insert(behind_pointers.begin(), behind_pointers.end());
    }
  }
  return callers;
}

std::string describe_long_stretch(ModuleFile& file, std::size_t caller,
                                  const std::set<std::size_t>& places,
                                  symbols::DemangleStyle style) {
  std::vector<std::string> names;
  for (const std::size_t place : places) {
    names.push_back(names.size() < kMostNames ? name_of(file, place, style) : "others");
    if (names.size() > kMostNames) break;
  }
  return fmt::format(
      "the self time of {} in {} may hide slow calls of {}, which could not be hooked; record with "
      "-t for samples that tell, or build with -fpatchable-function-entry=5",
      name_of(file, caller, style), file_name(file.elf().path()), fmt::join(names, ", "));
}

std::set<std::uint32_t> find_hooked_callees(const LoadedModule& module, std::size_t place) {
  const ModuleFacts& facts = module.file->facts();
  std::set<std::uint32_t> callees;
  for (const Call& call : facts.calls_of(facts.functions[place])) {
    const Choice* const callee = call.is_tail == 0 ? module.choice_called_by(call) : nullptr;
    if (callee != nullptr && callee->fate == Fate::kHooked) callees.insert(callee->info.function);
  }
  return callees;
}

std::string describe_missing_caller(ModuleFile& file, std::size_t caller, std::size_t place,
                                    symbols::DemangleStyle style) {
  return fmt::format(
      "slow calls of {} in {} may be missing below {}, as it could not be hooked; build it with "
      "-fpatchable-function-entry=5",
      name_of(file, place, style), file_name(file.elf().path()), name_of(file, caller, style));
}

}  // namespace mixtrace::planner
