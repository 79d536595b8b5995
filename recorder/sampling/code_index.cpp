#include "recorder/sampling/code_index.h"

#include <elf.h>

#include <algorithm>
#include <filesystem>

#include "planner/files/known_functions.h"
#include "planner/files/plumbing.h"
#include "planner/files/source_names.h"
#include "planner/python_interpreter.h"
#include "recorder/services/code_places.h"
#include "symbols/generated_symbols.h"
#include "symbols/stored_symbol.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

using symbols::FunctionSymbol;
using Kind = SampledFunction::Kind;

constexpr std::string_view kEvaluator = "_PyEval_EvalFrameDefault";
constexpr const char* kAnonymous = "<anonymous>";
constexpr std::uint64_t kLongestStub = 24;

bool is_code(const symbols::ElfFile& file, std::uint64_t address) {
  return std::ranges::any_of(file.segments(), [&](const symbols::Segment& segment) {
    return address - segment.address < segment.memory_size && (segment.flags & PF_X) != 0;
  });
}

// Its cold part counts too, which holds what an interpreter runs only while it is watched. In a
// stripped file only the jumps tell whose part that is. `known_parts` remembers them.
bool is_in_evaluator(planner::ModuleFile& file, std::uint64_t address,
                     std::map<std::uint64_t, bool>& known_parts) {
  const std::vector<symbols::ExportedFunction> exported = file.elf().find_exports(kEvaluator);
  if (exported.empty()) return false;
  const FunctionSymbol evaluator{.address = exported[0].address, .size = exported[0].size};
  if (address - evaluator.address < evaluator.size) return true;
  const FunctionSymbol* const part = file.table().containing(address);
  if (part == nullptr || part->start_frame != symbols::StartFrame::kOther) return false;
  const auto [known, is_new] = known_parts.try_emplace(part->address);
  if (is_new) {
    const bool is_after = part->address > evaluator.address;
    const FunctionSymbol both[] = {is_after ? evaluator : *part, is_after ? *part : evaluator};
    known->second =
        planner::analyse_code(file.elf(), both).functions[is_after ? 0 : 1].cold_part != 0;
  }
  return known->second;
}

// GCC describes the code of a thunk, and that of a split part, as the function inlined into itself
// at the line of its own definition.
bool is_own_body(const Frame& outer, const SampledFunction& function,
                 const symbols::InlinedFunction& inlined) {
  return outer.function->name_hash == function.name_hash &&
         (outer.function->is_thunk ||
          (inlined.definition && inlined.definition->line == outer.line));
}

bool is_in_monitoring(planner::ModuleFile& file, std::uint64_t address) {
  const FunctionSymbol* const function = file.table().containing(address);
  return function != nullptr && (function->name.starts_with("_Py_call_instrumentation") ||
                                 function->name.starts_with("call_instrumentation_vector") ||
                                 function->name.starts_with("call_one_instrument"));
}

}  // namespace

CodeIndex::CodeIndex(const Config& config, Services& services)
    : config_(config),
      services_(services),
      folds_runtimes_(config.library_calls != planner::LibraryCalls::kNested) {}

void CodeIndex::refresh_rules() {
  const std::shared_ptr<const filter::RuleSet> former =
      std::exchange(rules_, services_.filters.rules_for_samples());
  if (rules_ == former) return;
  for (auto& [id, function] : by_id_) match_rule(function);
}

void CodeIndex::match_rule(SampledFunction& function) const {
  static const filter::ModuleRef kNoModule;
  function.rule = rules_->match(
      function.module != nullptr ? *function.module : kNoModule,
      {function.symbol, function.kind == Kind::kLibraryCall, function.size, function.file});
}

const SampledFunction& CodeIndex::remember(std::uint32_t id, SampledFunction function) {
  const auto [entry, is_new] = by_id_.try_emplace(id);
  SampledFunction& known = entry->second;
  if (is_new) {
    known = std::move(function);
    known.id = trace::FunctionId{id};
    known.name_hash =
        std::hash<std::string>()(symbols::demangle(known.symbol, symbols::DemangleStyle::kSimple));
    known.is_thunk = symbols::is_thunk(known.symbol);
    known.is_part = symbols::is_split_part(known.symbol) ||
                    symbols::is_body(symbols::linker_symbol(known.symbol));
    match_rule(known);
  }
  return known;
}

const trace::SourceFile* CodeIndex::source_file(std::string name, std::string_view directory) {
  const auto [entry, is_new] = source_files_.try_emplace({std::move(name), directory});
  if (is_new) {
    const std::string& shown = entry->first.first;
    entry->second = {shown, (std::filesystem::path(directory) / shown).lexically_normal()};
  }
  return &entry->second;
}

CodeIndex::Module& CodeIndex::module_for(planner::ModuleFile& file) {
  const auto [entry, is_new] = by_file_.try_emplace(&file);
  Module& module = entry->second;
  if (!is_new) return module;
  const symbols::ElfFile& elf = file.elf();
  module.file = &file;
  module.role = services_.registry.lock()->roles[&file];
  module.is_interpreter = module.role.ref.is_executable
                              ? planner::is_python_command(elf)
                              : module.role.is_python || elf.soname().starts_with("libpython");
  module.is_runtime =
      module.is_interpreter ||
      (!module.role.ref.is_executable && planner::is_runtime_library(elf.soname(), elf.path()));
  module.is_c_library = planner::is_system_library(elf.soname());
  return module;
}

// Only --srcline and -L need it.
std::optional<symbols::SourceLine> CodeIndex::definition_of(const Module& module,
                                                            std::uint64_t address) {
  if (!services_.registry.catalog().has_source_lines()) return std::nullopt;
  return module.file->lines().of_function(address);
}

// Null for start-up code, and for what a compiler has outlined from several functions.
const SampledFunction* CodeIndex::native_function(Module& module, const FunctionSymbol& part) {
  const auto [entry, is_new] = module.functions.try_emplace(&part);
  if (!is_new) return entry->second;
  planner::ModuleFile& file = *module.file;
  const FunctionSymbol* const symbol = file.whole_function(part);
  if (symbol == nullptr || planner::is_boilerplate(symbol->name) ||
      symbols::is_openmp_helper(symbol->name) ||
      (module.role.ref.is_executable && symbol->address == file.elf().entry_point())) {
    return nullptr;
  }
  // Reading DWARF may be slow. The catalog then finds its answer ready.
  const std::optional<symbols::SourceLine> source = definition_of(module, symbol->address);
  const std::string name = file.name_of(*symbol);
  const auto size = static_cast<std::uint32_t>(symbol->size);
  // Without a name it stands alone only if -P has chosen it.
  const std::uint32_t id = services_.registry.with_catalog([&](Catalog& catalog) {
    return symbol->name.empty() ? catalog.find_function(file, symbol->address)
                                : catalog.name_function(file, symbol->address, size, name);
  });
  return entry->second = id == 0 ? &whole_module(module)
                                 : &remember(id, {.is_in_runtime = module.is_runtime,
                                                  .symbol = name,
                                                  .aliases = symbol->aliases,
                                                  .module = &module.role.ref,
                                                  .size = size,
                                                  .file = source ? source->file : ""});
}

// Null for one of the standard library.
const SampledFunction* CodeIndex::inlined_function(Module& module,
                                                   const symbols::InlinedFunction& inlined) {
  const auto [entry, is_new] = module.inlined.try_emplace(&inlined);
  if (!is_new || planner::is_standard_library(inlined)) return entry->second;
  const std::uint32_t id = services_.registry.with_catalog(
      [&](Catalog& catalog) { return catalog.name_inlined(*module.file, inlined); });
  return entry->second =
             &remember(id, {.is_in_runtime = module.is_runtime,
                            .symbol = inlined.symbol,
                            .module = &module.role.ref,
                            .file = inlined.definition ? inlined.definition->file : ""});
}

const SampledFunction* CodeIndex::library_call(Module& module, std::uint64_t slot_address) {
  const std::optional<std::size_t> slot = module.file->slot_at(slot_address);
  if (!slot) return nullptr;
  const std::uint32_t id = services_.registry.with_catalog(
      [&](Catalog& catalog) { return catalog.name_library_call(*module.file, *slot); });
  return &remember(
      id, {.kind = Kind::kLibraryCall,
           .symbol = planner::name_of_import(module.file->elf(), module.file->slots()[*slot].name),
           .module = &module.role.ref});
}

const SampledFunction& CodeIndex::whole_module(Module& module) {
  if (module.whole == nullptr) {
    const std::uint32_t id = services_.registry.with_catalog(
        [&](Catalog& catalog) { return catalog.name_module(*module.file); });
    module.whole = &remember(id, {.kind = Kind::kModule,
                                  .is_in_runtime = module.is_runtime,
                                  .symbol = module.file->name_of_module(),
                                  .module = &module.role.ref});
  }
  return *module.whole;
}

const SampledFunction& CodeIndex::traced_function(std::uint32_t id) {
  if (const auto known = by_id_.find(id); known != by_id_.end()) return known->second;
  if (const std::optional<PythonFunction> python = services_.registry.python_function(id)) {
    return remember(
        id, {.kind = Kind::kPython,
             .symbol = python->name,
             .python_source = python->file.empty() ? nullptr : source_file(python->file, {}),
             .module = &python_modules_.emplace_back(python->module),
             .file = python->file});
  }
  const Catalog::Place place =
      services_.registry.with_catalog([&](const Catalog& catalog) { return catalog.place_of(id); });
  if (place.file == nullptr) return remember(id, {});
  Module& module = module_for(*place.file);
  if (const SampledFunction* const call =
          place.is_library_call ? library_call(module, place.address) : nullptr) {
    return *call;
  }
  const FunctionSymbol* const symbol = place.file->table().containing(place.address);
  const std::optional<symbols::SourceLine> source = definition_of(module, place.address);
  SampledFunction function{.is_in_runtime = module.is_runtime,
                           .symbol = place.file->name_of_address(place.address),
                           .module = &module.role.ref,
                           .file = source ? source->file : ""};
  if (symbol != nullptr) {
    function.symbol = place.file->name_of(*symbol);
    function.aliases = symbol->aliases;
    function.size = static_cast<std::uint32_t>(symbol->size);
  } else if (const auto slot = planner::slot_of_stub(place.file->elf(), place.address)) {
    // -finstrument-functions reports an inlined function by the address of its copy elsewhere.
    if (const std::optional<std::size_t> index = place.file->slot_at(*slot))
      function.symbol = place.file->slots()[*index].name;
  }
  return remember(id, std::move(function));
}

// Null if the address is in no stub of the PLT.
const SampledFunction* CodeIndex::target_of_stub(Module& module, std::uint64_t address,
                                                 const ModuleLayout& layout) {
  std::optional<std::size_t> slot;
  for (std::uint64_t start = address; !slot && address - start < kLongestStub; start--) {
    if (module.file->table().containing(start) != nullptr) break;
    if (const auto found = planner::slot_of_stub(module.file->elf(), start))
      slot = module.file->slot_at(*found);
  }
  if (!slot) return nullptr;
  const symbols::ImportSlot& import = module.file->slots()[*slot];
  for (const PlacedModule& placed : layout.modules) {
    if (placed.file == nullptr) continue;
    const auto exports = placed.file->elf().find_exports(import.name);
    if (exports.empty()) continue;
    Module& definer = module_for(*placed.file);
    if (exports[0].indirect || (definer.is_runtime && folds_runtimes_)) break;
    if (const FunctionSymbol* const symbol = placed.file->table().containing(exports[0].address))
      return native_function(definer, *symbol);
  }
  return config_.library_calls != planner::LibraryCalls::kNone
             ? library_call(module, import.address)
             : nullptr;
}

// A frame that is left out leaves its caller at the line of the call.
void CodeIndex::add_source_frames(Instruction& instruction, const FunctionSymbol& part) {
  Module& module = *instruction.module;
  for (symbols::SourceFrame& source :
       module.file->lines().frames_at(part.address, instruction.address)) {
    // Clang inlines the body of a region into the function that has the region's name.
    if (source.inlined != nullptr && !symbols::parse_region(source.inlined->symbol)) {
      const SampledFunction* const function = inlined_function(module, *source.inlined);
      if (function == nullptr || symbols::is_openmp_helper(source.inlined->symbol)) continue;
      if (!is_own_body(instruction.frames.back(), *function, *source.inlined))
        instruction.frames.push_back({function});
    }
    if (!source.position) continue;
    instruction.frames.back().file =
        source_file(std::move(source.position->file), source.position->directory);
    instruction.frames.back().line = source.position->line;
  }
}

void CodeIndex::describe(Instruction& instruction, const ModuleLayout& layout) {
  Module& module = *instruction.module;
  const std::uint64_t address = instruction.address;
  instruction.is_c_library = module.is_c_library;
  instruction.is_interpreter = module.is_interpreter;
  instruction.is_evaluator =
      module.is_interpreter && is_in_evaluator(*module.file, address, module.evaluator_parts);
  instruction.is_monitoring = module.role.is_python && is_in_monitoring(*module.file, address);
  instruction.is_folded = module.is_runtime && folds_runtimes_;
  if (instruction.is_folded) return;

  const FunctionSymbol* const part = module.file->table().containing(address);
  if (part == nullptr) {
    const bool is_stub = symbols::is_in_plt(module.file->elf(), address);
    const SampledFunction* const function =
        is_stub ? target_of_stub(module, address, layout) : &whole_module(module);
    if (function != nullptr) instruction.frames.push_back({function});
    return;
  }
  if (module.role.is_python && planner::is_interpreter_function(part->name)) {
    instruction.is_interpreter = true;
    instruction.is_evaluator = part->name.starts_with(kEvaluator);
    instruction.is_folded = folds_runtimes_;
    if (instruction.is_folded) return;
  }
  const SampledFunction* const function = native_function(module, *part);
  if (function == nullptr) return;
  instruction.frames.push_back({function});
  add_source_frames(instruction, *part);
}

const Code& CodeIndex::code_at(std::uint64_t address, const ModuleLayout& layout,
                               const Image& image) {
  const PlacedModule* placed = layout.holding(address);
  if (placed == nullptr) {
    address = original_address(services_.registry, image, address).value_or(address);
    placed = layout.holding(address);
  }
  if (placed != nullptr && placed->file == nullptr) return hidden_;
  // We hear of a dlclose only at the next dlopen, and a JIT compiler may take the place before
  // that.
  if (placed == nullptr || !is_code(placed->file->elf(), address - placed->bias)) {
    if (anonymous_.frames.empty()) {
      const trace::FunctionId id =
          services_.registry.add_pseudo_function(kAnonymous, {.symbol = kAnonymous});
      anonymous_.frames.push_back(
          {&remember(trace::index_of(id), {.kind = Kind::kModule, .symbol = kAnonymous})});
    }
    return anonymous_;
  }
  Module& module = module_for(*placed->file);
  const auto [entry, is_new] = module.instructions.try_emplace(address - placed->bias);
  Instruction& instruction = entry->second;
  if (is_new) {
    instruction.module = &module;
    instruction.address = entry->first;
    describe(instruction, layout);
  }
  return instruction;
}

// The call names the function as the programmer did: memcpy, not its variant for this processor.
// It may also lead to a function that has gone on into the runtime by a tail call.
const SampledFunction* CodeIndex::callee_of(const Instruction& call) {
  Module& module = *call.module;
  const std::optional<planner::Call> found =
      planner::call_before(module.file->elf(), call.address + 1);
  if (!found) return nullptr;
  if (found->through_slot != 0) return library_call(module, found->target);
  if (const FunctionSymbol* const symbol = module.file->table().containing(found->target)) {
    const bool is_named_start = symbol->address == found->target && !symbol->name.empty();
    return is_named_start ? native_function(module, *symbol) : nullptr;
  }
  const auto slot = planner::slot_of_stub(module.file->elf(), found->target);
  return slot ? library_call(module, *slot) : nullptr;
}

const SampledFunction* CodeIndex::exported_function(const Instruction& inside) {
  Module& module = *inside.module;
  const std::optional<FunctionSymbol> symbol =
      symbols::exported_function_at(module.file->elf(), inside.address);
  if (!symbol) return &whole_module(module);
  const std::uint32_t id = services_.registry.with_catalog(
      [&](Catalog& catalog) { return catalog.name_exported(*module.file, *symbol); });
  return &remember(id, {.is_in_runtime = true,
                        .symbol = std::string(symbol->name),
                        .module = &module.role.ref,
                        .size = static_cast<std::uint32_t>(symbol->size)});
}

const SampledFunction* CodeIndex::entrance(const Code* caller, const Code& inside) {
  if (config_.library_calls == planner::LibraryCalls::kNone) return nullptr;
  if (caller != nullptr && caller != &anonymous_) {
    const auto& call = static_cast<const Instruction&>(*caller);
    if (!call.entrance) call.entrance = callee_of(call);
    if (*call.entrance != nullptr) return *call.entrance;
  }
  const auto& instruction = static_cast<const Instruction&>(inside);
  if (!instruction.entrance) instruction.entrance = exported_function(instruction);
  return *instruction.entrance;
}

const SampledFunction& CodeIndex::module_of(const Code& inside) {
  return whole_module(*static_cast<const Instruction&>(inside).module);
}

}  // namespace mixtrace::recorder
