#include "planner/imports.h"

namespace mixtrace::planner {

// A start-up module binds to the first definition. For a later one it depends on the flags of
// dlopen, which we do not see, so only a single definition is certain.
const Import& resolve_import(LoadedModule& module, std::size_t slot, const ModuleList& all) {
  Import& import = module.imports[slot];
  if (import.resolved) return import;
  import.resolved = true;
  std::vector<symbols::ExportedFunction> versions;
  for (const std::shared_ptr<LoadedModule>& candidate : all) {
    if (candidate->file == nullptr) continue;
    auto found = candidate->file->elf().find_exports(module.file->slots()[slot].name);
    if (found.empty()) continue;
    if (import.definer != nullptr) {
      import.definer = nullptr;
      return import;
    }
    import.definer = candidate.get();
    versions = std::move(found);
    if (!module.loaded_late) break;
  }
  if (import.definer != nullptr && !import.definer->functions.empty() && !versions[0].indirect) {
    import.function = import.definer->file->function_at(versions[0].address);
    import.versions_differ = versions.back().address != versions[0].address;
  }
  return import;
}

const Choice* bound_function(LoadedModule& module, std::size_t slot, const ModuleList& all) {
  const Import& import = resolve_import(module, slot, all);
  return import.function ? &import.definer->functions[*import.function] : nullptr;
}

}  // namespace mixtrace::planner
