// Names the calls of MPI that pass no hook; see trace/mpi/origin.h.
#include "recorder/services/plan_service.h"
#include "trace/mpi/calls.h"
#include "trace/mpi/function_names.h"

namespace mixtrace::recorder {
namespace {

std::string name_at(std::size_t wanted) {
  std::string name;
  std::size_t place = 0;
  protocol::for_each_mpi_function([&](protocol::MpiFunction function) {
    if (place++ == wanted) name = trace::mpi::function_name(function);
  });
  return name;
}

// Null if the call has a row already.
const planner::LoadedModule* find_caller(protocol::MpiOrigin origin, const Image& image,
                                         const Catalog& catalog) {
  if (origin.is_function == 0) {
    const planner::LoadedModule* const module = image.module_holding(origin.caller);
    return module != nullptr ? module : image.modules.front().get();  // For generated code.
  }
  if (origin.caller >= catalog.count()) return nullptr;
  const Catalog::Place& place = catalog.place_of(origin.caller);
  for (const std::shared_ptr<planner::LoadedModule>& module : image.modules) {
    if (place.file == nullptr || module->file != place.file) continue;
    const auto slot = place.is_library_call ? place.file->slot_at(place.address) : std::nullopt;
    return slot && trace::mpi::is_mpi_function(place.file->slots()[*slot].name) ? nullptr
                                                                                : module.get();
  }
  return nullptr;
}

bool has_hook(const planner::LoadedModule& module, std::uint64_t address) {
  const auto index = module.functions.empty() ? std::nullopt : module.file->function_at(address);
  return index && module.functions[*index].fate == planner::Fate::kHooked;
}

}  // namespace

std::uint32_t ModuleService::name_mpi_call(protocol::MpiOrigin origin, const Image& image) {
  const std::string name = name_at(origin.place);
  if (name.empty() || image.modules.empty()) return 0;
  const planner::LoadedModule* const caller = find_caller(origin, image, catalog_);
  if (caller == nullptr || caller->file == nullptr) return 0;
  const std::optional<protocol::FunctionRule> rule = planner_.rule_for_pointer_call(*caller, name);
  if (!rule) return 0;
  for (const std::shared_ptr<planner::LoadedModule>& library : image.modules) {
    if (library->file == nullptr) continue;
    const auto definitions = library->file->elf().find_exports("P" + name);
    if (definitions.empty()) continue;
    if (has_hook(*library, definitions[0].address)) return 0;
    const std::uint32_t function = catalog_.name_pointer_call(
        *caller->file, {library->file, definitions[0].address}, name, library->ref.names.front());
    control_.set_rule(function, *rule);
    control_.page().filters.store(planner_.filter_settings());
    return function;
  }
  return 0;
}

}  // namespace mixtrace::recorder
