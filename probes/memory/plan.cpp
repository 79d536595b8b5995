#include "probes/memory/plan.h"

#include <fmt/core.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "planner/intercepts.h"
#include "probes/memory/wire.h"
#include "symbols/demangle.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::planner {
namespace {

using protocol::memory::Shape;

struct MemoryFunction {
  std::string name;
  Shape shape;
  bool is_operator = false;
};

std::vector<MemoryFunction> list_memory_functions() {
  std::vector<MemoryFunction> functions;
  const auto add = [&](Shape shape, std::initializer_list<const char*> names) {
    for (const char* name : names) functions.push_back({name, shape});
  };
  add(Shape::kMalloc, {"malloc", "valloc", "pvalloc", "mallocx"});
  add(Shape::kFree, {"free", "cfree", "free_sized", "free_aligned_sized", "dallocx", "sdallocx"});
  add(Shape::kCalloc, {"calloc"});
  add(Shape::kRealloc, {"realloc", "rallocx"});
  add(Shape::kMemalign, {"aligned_alloc", "memalign"});
  add(Shape::kPosixMemalign, {"posix_memalign"});
  add(Shape::kResize, {"xallocx"});
  add(Shape::kSbrk, {"sbrk"});
  add(Shape::kMmap, {"mmap", "mmap64"});
  add(Shape::kMunmap, {"munmap"});
  add(Shape::kMremap, {"mremap"});
  const std::string aligned = "St11align_val_t", nothrow = "RKSt9nothrow_t";
  for (const std::string& rest : {std::string(), nothrow, aligned, aligned + nothrow}) {
    for (const char* start : {"_Znwm", "_Znam"})
      functions.push_back({start + rest, Shape::kMalloc, true});
  }
  for (const std::string& rest :
       {std::string(), std::string("m"), nothrow, aligned, "m" + aligned, aligned + nothrow}) {
    for (const char* start : {"_ZdlPv", "_ZdaPv"})
      functions.push_back({start + rest, Shape::kFree, true});
  }
  return functions;
}

class FreeSlots {
 public:
  explicit FreeSlots(const ModuleList& all) {
    for (const std::shared_ptr<LoadedModule>& module : all) {
      for (const InterceptSite& site : module->intercepts) {
        if (site.stand_in) used_.insert(*site.stand_in);
      }
      for (const Choice& choice : module->functions) {
        if (choice.stand_in) used_.insert(*choice.stand_in);
      }
    }
  }

  std::optional<protocol::Binding> take(Shape shape) {
    using namespace protocol::memory;
    for (std::uint32_t slot = first_slot(shape); slot < kSlotCount && shape_of(slot) == shape;
         slot++) {
      if (used_.insert(binding_of(slot)).second) return binding_of(slot);
    }
    return std::nullopt;
  }

 private:
  std::set<protocol::Binding> used_;
};

void choose_memory_sites(LoadedModule& module, const ModuleList& all, const Options& options) {
  if (!options.tracks.has(protocol::kMemoryTrack)) return;
  stand_in_for_syscall(module);
  static const std::vector<MemoryFunction> kFunctions = list_memory_functions();
  const symbols::ElfFile& elf = module.file->elf();
  // Its operator delete does nothing but call free, which is seen.
  const bool is_standard =
      !elf.find_exports("__cxa_allocate_exception").empty() && elf.imports("free");
  std::optional<FreeSlots> slots;
  std::set<std::uint64_t> addresses;  // One function may have many names.
  std::vector<std::string_view> failed;
  for (const MemoryFunction& function : kFunctions) {
    const std::vector<symbols::ExportedFunction> found = elf.find_exports(function.name);
    if (found.empty() || !addresses.insert(found[0].address).second ||
        (is_standard && function.is_operator && function.shape == Shape::kFree &&
         !module.ref.is_executable)) {
      continue;
    }
    if (!slots) slots.emplace(all);
    const std::optional<protocol::Binding> slot = slots->take(function.shape);
    if (slot && add_stand_in(module, function.name, *slot)) continue;
    // An operator that leaves the work to the C library is seen there.
    if (!function.is_operator || !elf.imports("free")) failed.push_back(function.name);
  }
  if (failed.empty()) return;
  add_probe_problem(module,
                    fmt::format("--track=mem may miss blocks or show false leaks, as {} of {} "
                                "cannot be patched, such as {}; "
                                "build it with -fpatchable-function-entry=5",
                                count_of(failed.size(), "function"), file_name(elf.path()),
                                symbols::demangle(failed[0], symbols::DemangleStyle::kSimple)));
}

}  // namespace

const ProbePlan kMemoryPlan{
    .choose = choose_memory_sites, .track = protocol::kMemoryTrack, .report_option = "--mem"};

}  // namespace mixtrace::planner
