#include "planner/module_plan.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "planner/entrances.h"

namespace mixtrace::planner {
namespace {

std::size_t count_sites(const LoadedModule& module) {
  const auto is_hooked = [](const Choice& choice) { return choice.fate == Fate::kHooked; };
  std::size_t count = std::count_if(module.functions.begin(), module.functions.end(), is_hooked);
  for (const SlotBranch& branch : module.branches) {
    count += is_hooked(module.imports[branch.slot].choice) ? 1 : 0;
  }
  for (const InterceptSite& site : module.intercepts) count += site.helper != 0 ? 2 : 1;
  return count + module.tripwires.size() + module.returns.size() +
         2 * module.timed_system_calls.size();
}

std::uint64_t end_of_code(const symbols::ElfFile& file) {
  std::uint64_t end = 0;
  for (const symbols::Segment& segment : file.segments()) {
    if ((segment.flags & PF_X) != 0) end = std::max(end, segment.address + segment.file_size);
  }
  return end;
}

// Of each segment, the pages from its first patch to its last.
std::vector<protocol::CodeRange> ranges_around(const LoadedModule& module,
                                               const std::vector<protocol::Patch>& patches) {
  const auto page_size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  std::vector<protocol::CodeRange> ranges;
  for (const symbols::Segment& segment : module.file->elf().segments()) {
    std::uint64_t begin = ~std::uint64_t{0}, end = 0;
    for (const protocol::Patch& patch : patches) {
      if (patch.address - module.bias - segment.address >= segment.file_size) continue;
      begin = std::min(begin, patch.address & ~(page_size - 1));
      end = std::max(end, patch.address + patch.expected_size);
    }
    if (end == 0) continue;
    ranges.push_back(
        {.address = begin,
         .size = end - begin,
         .protection = static_cast<std::uint64_t>(
             PROT_READ | ((segment.flags & PF_X) != 0 ? code_protection(module.file->elf()) : 0) |
             ((segment.flags & PF_W) != 0 ? PROT_WRITE : 0))});
  }
  return ranges;
}

// Code that has work to do for an SDT probe's sake first tests a counter, which starts at zero.
void raise_semaphores(const LoadedModule& module, std::vector<protocol::Patch>& patches) {
  std::set<std::uint64_t> raised{0};
  for (const Trap& trap : module.traps) {
    if (!raised.insert(trap.semaphore).second) continue;
    patches.push_back({.address = module.bias + trap.semaphore,
                       .expected_size = 1,
                       .replacement_size = 1,
                       .replacement = {1}});
  }
}

}  // namespace

std::optional<protocol::PlanHeader> plan_header(const LoadedModule& module) {
  if (module.file == nullptr) return std::nullopt;
  const std::size_t sites = count_sites(module);
  const bool needs_arena =
      sites > 0 || !module.functions.empty() || !module.bindings.empty() || !module.traps.empty();
  const std::uint64_t arena_size =
      PlanWriter::arena_bound(sites) + (module.may_rest ? EntranceList::size_bound(module) : 0);
  const auto in_process = [&](std::uint64_t address) {
    return address != 0 ? module.bias + address : 0;
  };
  protocol::PlanHeader header{
      .arena_size = needs_arena ? static_cast<std::uint32_t>(arena_size) : 0,
      .begin = module.bias + module.file->begin(),
      .end = module.bias + module.file->end(),
      .reach = PlanWriter::reach(),
      .short_reach = PlanWriter::short_reach(),
      .code_end = module.bias + end_of_code(module.file->elf()),
      .unwind_resume = in_process(module.unwind_resume),
      .unwind_index = in_process(module.file->elf().unwind_index_address()),
      .code_protection =
          static_cast<std::uint64_t>(PROT_READ | code_protection(module.file->elf()))};
  std::ranges::transform(module.unwinder_entries, header.unwinder_entries, in_process);
  return header;
}

ModulePlan write_plan(LoadedModule& module, std::uint64_t arena) {
  ModuleFile& file = *module.file;
  PlanWriter writer(
      file.elf(), {.bias = module.bias, .module_begin = module.bias + file.begin(), .arena = arena},
      count_sites(module));
  ModulePlan plan{.bindings = module.bindings};
  const auto bind = [&](std::optional<protocol::Binding> stand_in, std::uint64_t body) {
    if (stand_in) plan.bindings.push_back({body, *stand_in, writer.last_body_offset()});
  };
  for (const Trap& trap : module.traps) {
    writer.add_trap(trap.address);
    plan.labels.push_back({module.bias + trap.address,
                           {.function = trap.function, .flags = protocol::SiteInfo::kTrap}});
  }
  for (const Call& call : module.profiling_calls) writer.remove_call(call);
  for (const SystemCall& call : module.timed_system_calls) writer.time_system_call(call);
  for (const ReturnSite& site : module.returns) writer.intercept_return(site);
  EntranceList entrances(module);
  // The runtime tells by the last patch whether a module is still the same load, so that one stays.
  const auto last_hooked =
      std::find_if(module.functions.rbegin(), module.functions.rend(),
                   [](const Choice& choice) { return choice.fate == Fate::kHooked; });
  const Choice* const last_function =
      last_hooked != module.functions.rend() ? &*last_hooked : nullptr;
  for (const SlotBranch& branch : module.branches) {
    const Choice& choice = module.imports[branch.slot].choice;
    if (choice.fate != Fate::kHooked) continue;
    writer.hook_branch(branch, choice.hook, choice.info);
    if (!module.may_rest) continue;
    const bool is_last = last_function == nullptr && &branch == &module.branches.back();
    entrances.add_library_call(branch,
                               writer.last_rest_patch(is_last || !is_in_plt(file.elf(), branch)));
  }
  std::vector<std::uint64_t> bodies(module.functions.size());
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    const Choice& choice = module.functions[index];
    const std::uint64_t address = file.functions()[index].address;
    if (choice.fate == Fate::kHooked) {
      bodies[index] =
          writer.hook_entry(address, file.facts().functions[index], choice.hook, choice.info);
      bind(choice.stand_in, bodies[index]);
      if (module.may_rest)
        entrances.add_function(index, writer.last_rest_patch(&choice == last_function));
    } else if (choice.fate == Fate::kReported) {
      plan.labels.push_back({module.bias + address, {.function = choice.info.function}});
    }
  }
  for (const Choice& choice : module.functions) {
    if (choice.merged_call != nullptr)
      writer.redirect(*choice.merged_call, bodies[choice.merged_callee]);
  }
  for (const std::uint64_t tripwire : module.tripwires) writer.add_tripwire(tripwire);
  for (const InterceptSite& site : module.intercepts) {
    const std::uint64_t body = writer.hook_entry(site.address, site.facts, site.hook, site.info);
    bind(site.stand_in, body);
    if (site.helper != 0) writer.add_helper(site.helper);
    if (site.hook == protocol::Hook::kSigaction) plan.body.sigaction_body = body;
  }

  GeneratedCode code = writer.finish();
  plan.arena = std::move(code.arena);
  entrances.append_to(plan.arena, plan.body);
  plan.out_of_reach = code.out_of_reach;
  plan.patches = std::move(code.patches);
  raise_semaphores(module, plan.patches);
  plan.ranges = ranges_around(module, plan.patches);
  plan.body.arena_used = static_cast<std::uint32_t>(plan.arena.size());
  plan.body.range_count = static_cast<std::uint32_t>(plan.ranges.size());
  plan.body.patch_count = static_cast<std::uint32_t>(plan.patches.size());
  plan.body.label_count = static_cast<std::uint32_t>(plan.labels.size());
  plan.body.binding_count = static_cast<std::uint32_t>(plan.bindings.size());
  plan.body.origins_offset = code.origins_offset;
  plan.body.origin_count = static_cast<std::uint32_t>(code.origins.size());
  plan.stubs = std::move(code.stubs);
  plan.origins = std::move(code.origins);
  return plan;
}

}  // namespace mixtrace::planner
