#include "recorder/services/name_service.h"

#include <bit>

#include "trace/mpi/function_names.h"
#include "trace/mpi/origin.h"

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

// 0 if the stand-in is to open no call.
std::uint32_t name_mpi_call(Registry& registry, const Registry::Locked& state,
                            protocol::MpiOrigin origin, const Image& image) {
  const std::string name = name_at(origin.place);
  if (name.empty() || image.modules.empty()) return 0;
  const planner::LoadedModule* const caller = find_caller(origin, image, state->catalog);
  if (caller == nullptr || caller->file == nullptr) return 0;
  const std::optional<protocol::FunctionRule> rule =
      state->planner.rule_for_pointer_call(*caller, name);
  if (!rule) return 0;
  for (const std::shared_ptr<planner::LoadedModule>& library : image.modules) {
    if (library->file == nullptr) continue;
    const auto definitions = library->file->elf().find_exports("P" + name);
    if (definitions.empty()) continue;
    if (has_hook(*library, definitions[0].address)) return 0;
    const std::uint32_t function = state->catalog.name_pointer_call(
        *caller->file, {library->file, definitions[0].address}, name, library->ref.names.front());
    registry.control.set_rule(function, *rule);
    state.publish_filters();
    return function;
  }
  return 0;
}

}  // namespace

// An inlined function reports the address of its copy in another module, or of a PLT stub.
void serve_name(Registry& registry, const Connection& connection, const Image& image) {
  const auto address = connection.receive<std::uint64_t>();
  protocol::SiteInfo info;
  Registry::Locked state = registry.lock();
  if (const auto origin = std::bit_cast<protocol::MpiOrigin>(address);
      origin.mark == protocol::MpiOrigin::kMark) {
    info.function = name_mpi_call(registry, state, origin, image);
  } else if (const planner::LoadedModule* module = image.module_holding(address)) {
    planner::ModuleFile& file = *module->file;
    const std::uint64_t place = address - module->bias;
    const symbols::FunctionSymbol* function = file.table().containing(place);
    std::string symbol =
        function != nullptr ? file.name_of(*function) : file.name_of_address(place);
    if (const auto slot =
            function == nullptr ? planner::slot_of_stub(file.elf(), place) : std::nullopt) {
      if (const std::optional<std::size_t> index = file.slot_at(*slot))
        symbol = file.slots()[*index].name;
    }
    if (const std::optional<protocol::FunctionRule> rule =
            state->planner.rule_for_reported(*module, symbol, function)) {
      info = {.function = state->catalog.name_function(
                  file, place, function != nullptr ? function->size : 0, symbol)};
      registry.control.set_rule(info.function, *rule);
      state->values.prepare_function(file, module->ref, info.function, symbol, place);
      state.publish_filters();
    }
  }
  state.unlock();
  connection.send(info);
}

}  // namespace mixtrace::recorder
