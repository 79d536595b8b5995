#include "recorder/services/code_places.h"

#include <fmt/core.h>

#include <algorithm>

#include "symbols/demangle.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

CodePlace place_in_file(const Registry& registry, const Registry::Locked& state,
                        planner::ModuleFile& file, std::string_view symbol,
                        const std::optional<symbols::SourceLine>& source) {
  return {.function = symbols::demangle(symbol, registry.config.filters.demangle),
          .source = source ? fmt::format("{}:{}", source->file, source->line) : "",
          .module = std::string(file_name(file.elf().path())),
          .is_in_executable = state->executables.contains(&file)};
}

}  // namespace

CodePlace describe_function(Registry& registry, trace::FunctionId function, bool with_source) {
  Registry::Locked state = registry.lock();
  if (const auto found = state->python.functions().find(trace::index_of(function));
      found != state->python.functions().end()) {
    const PythonFunction& known = found->second;
    return {.function = symbols::demangle(known.name, registry.config.filters.demangle),
            .source = known.file.empty() ? "" : fmt::format("{}:{}", known.file, known.line),
            .is_python = true};
  }
  const Catalog::Place& place = state->catalog.place_of(trace::index_of(function));
  if (place.file == nullptr) return {.function = "<unknown>"};
  planner::ModuleFile& file = *place.file;
  if (const auto slot = place.is_library_call ? file.slot_at(place.address) : std::nullopt) {
    return {
        .function = symbols::demangle(file.slots()[*slot].name, registry.config.filters.demangle),
        .is_library_call = true};
  }
  const symbols::FunctionSymbol* symbol = file.table().containing(place.address);
  return place_in_file(
      registry, state, file,
      symbol != nullptr ? file.name_of(*symbol) : file.name_of_address(place.address),
      with_source ? file.lines().of_function(place.address) : std::nullopt);
}

CodePlace describe_address(Registry& registry, const Image& image, std::uint64_t address) {
  Registry::Locked state = registry.lock();
  const planner::LoadedModule* module = image.module_holding(address);
  if (module == nullptr) return {.function = fmt::format("<{:#x}>", address)};
  planner::ModuleFile& file = *module->file;
  const std::uint64_t place = address - module->bias;
  const symbols::FunctionSymbol* symbol = file.table().containing(place);
  return place_in_file(registry, state, file,
                       symbol != nullptr ? file.name_of(*symbol) : file.name_of_address(place),
                       file.lines().of_instruction(place));
}

std::optional<std::uint64_t> original_address(Registry& registry, const Image& image,
                                              std::uint64_t address) {
  Registry::Locked state = registry.lock();
  for (const std::shared_ptr<planner::LoadedModule>& module : image.modules) {
    const std::uint64_t offset = address - module->arena;
    if (offset >= module->arena_size) continue;
    for (const protocol::Origin& origin : module->origins) {
      if (origin.arena_offset == offset)
        return module->bias + module->file->begin() + origin.module_offset;
    }
    const auto after =
        std::partition_point(module->stubs.begin(), module->stubs.end(),
                             [&](const auto& stub) { return stub.arena_offset <= offset; });
    if (after != module->stubs.begin()) return module->bias + (after - 1)->address;
  }
  return std::nullopt;
}

}  // namespace mixtrace::recorder
