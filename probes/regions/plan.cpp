// Finds the gates of a module that was built with include/mixtrace.h, for the runtime to fill in.
#include "probes/regions/plan.h"

#include <elf.h>

#include <algorithm>

#include "probes/regions/wire.h"

namespace mixtrace::planner {
namespace {

// Null unless the runtime can write all of it.
const symbols::Section* find_gates(const symbols::ElfFile& file) {
  const symbols::Section* const gates = file.find_section(protocol::regions::kGateSection);
  const auto holds_gates = [&](const symbols::Segment& segment) {
    const std::uint64_t offset = gates->address - segment.address;
    return (segment.flags & PF_W) != 0 && offset < segment.memory_size &&
           gates->size <= segment.memory_size - offset;
  };
  return gates != nullptr && std::ranges::any_of(file.segments(), holds_gates) ? gates : nullptr;
}

// Each source file adds a word, and the linker has chosen one of them.
void bind_gates(LoadedModule& module, const ModuleList& /*all*/, const Options& /*options*/) {
  constexpr std::uint64_t kWord = sizeof(std::uint64_t);
  const symbols::Section* const gates = find_gates(module.file->elf());
  for (std::uint64_t offset = 0; gates != nullptr && offset + kWord <= gates->size;
       offset += kWord) {
    module.bindings.push_back({module.bias + gates->address + offset, protocol::regions::kGate});
  }
}

bool has_gates(const symbols::ElfFile& file) { return find_gates(file) != nullptr; }

}  // namespace

const ProbePlan kRegionsPlan{.choose = bind_gates, .is_asked_for_by = has_gates};

}  // namespace mixtrace::planner
