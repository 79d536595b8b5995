#include "recorder/services/catalog.h"

#include <utility>

#include "planner/files/source_names.h"
#include "planner/files/split_functions.h"
#include "trace/events.h"

namespace mixtrace::recorder {

Catalog::Catalog(trace::Writer& writer, bool with_source_lines)
    : writer_(writer), with_source_lines_(with_source_lines) {}

Catalog::Known& Catalog::known(planner::ModuleFile& file) {
  const auto [entry, is_new] = files_.try_emplace(&file);
  if (is_new) {
    entry->second.id =
        writer_.add_module({.path = file.elf().path(), .build_id = file.elf().build_id()});
  }
  return entry->second;
}

trace::ModuleId Catalog::module_id(planner::ModuleFile& file) { return known(file).id; }

std::uint32_t& Catalog::id_at(planner::ModuleFile& file, std::uint64_t address) {
  Known& ids = known(file);
  const std::optional<std::size_t> index =
      ids.functions.empty() ? std::nullopt : file.function_at(address);
  return index ? ids.functions[*index] : ids.others[address];
}

trace::Function Catalog::with_source(planner::ModuleFile& file, trace::Function function) const {
  if (!with_source_lines_) return function;
  if (std::optional<symbols::SourceLine> source = file.lines().of_function(function.address)) {
    function.file = std::move(source->file);
    function.line = source->line;
  } else if (const auto* saved = file.saved().find(function.address - file.begin())) {
    function.file = saved->function.file;
    function.line = saved->function.line;
  }
  return function;
}

std::uint32_t Catalog::add(const Place& place, trace::Function function) {
  added_.push_back(std::move(function));
  places_.push_back(place);
  return static_cast<std::uint32_t>(places_.size() - 1);
}

// Only we add functions, so the writer's ids are ours.
void Catalog::write_added() {
  if (!added_.empty()) writer_.add_functions(added_);
  if (keeps_functions_) kept_.insert(kept_.end(), added_.begin(), added_.end());
  added_ = {};
  count_.store(static_cast<std::uint32_t>(places_.size()), std::memory_order_release);
}

std::uint32_t Catalog::add_now(const Place& place, trace::Function function) {
  const std::uint32_t id = add(place, std::move(function));
  write_added();
  return id;
}

std::uint32_t Catalog::add_without_code(trace::Function function) {
  return add_now({}, std::move(function));
}

void Catalog::name_functions(planner::LoadedModule& module, const std::function<void()>& pause) {
  constexpr std::size_t kFunctionsAtOnce = 4096;
  planner::ModuleFile& file = *module.file;
  Known& ids = known(file);
  if (ids.functions.empty() && !module.functions.empty()) {
    ids.functions.resize(module.functions.size());
    for (const auto& [address, id] : std::exchange(ids.others, {})) id_at(file, address) = id;
  }
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    if (added_.size() == kFunctionsAtOnce) {
      write_added();
      pause();
    }
    planner::Choice& choice = module.functions[index];
    // The pruned too, so that a pattern finds them when the trace is read.
    if (choice.fate == planner::Fate::kUnchosen || choice.fate == planner::Fate::kSkipped) continue;
    if (ids.functions[index] == 0) {
      const symbols::FunctionSymbol& symbol = file.functions()[index];
      ids.functions[index] =
          add({&file, symbol.address},
              with_source(file, {.symbol = file.name_of(symbol),
                                 .module = ids.id,
                                 .address = symbol.address,
                                 .size = static_cast<std::uint32_t>(symbol.size)}));
    }
    choice.info.function = ids.functions[index];
    if (choice.fate == planner::Fate::kHooked && choice.hook == protocol::Hook::kWrapper)
      wrappers_.insert(choice.info.function);
  }
  if (ids.imports.empty()) ids.imports.resize(module.imports.size());
  for (const planner::SlotBranch& branch : module.branches) {
    planner::Choice& choice = module.imports[branch.slot].choice;
    if (choice.fate != planner::Fate::kHooked && choice.fate != planner::Fate::kPruned) continue;
    if (ids.imports[branch.slot] == 0) {
      const symbols::ImportSlot& slot = file.slots()[branch.slot];
      ids.imports[branch.slot] = add({&file, slot.address, true},
                                     {.symbol = planner::name_of_import(file.elf(), slot.name),
                                      .module = ids.id,
                                      .kind = trace::FunctionKind::kLibraryCall,
                                      .address = branch.address,
                                      .size = filter::kLibraryCallSize,
                                      .library = module.imports[branch.slot].library});
    }
    choice.info.function = ids.imports[branch.slot];
  }
  note_split_functions(module);
  write_added();
  const std::lock_guard lock(merged_mutex_);
  for (const planner::Choice& choice : module.functions) {
    if (choice.merged_call == nullptr) continue;
    merged_calls_.emplace(choice.info.function, MergedCall{ids.functions[choice.merged_callee],
                                                           choice.merged_call->address});
  }
}

// Readers may still use the old table, so it is replaced.
void Catalog::note_split_functions(const planner::LoadedModule& module) {
  if (module.functions.empty()) return;
  std::shared_ptr<std::vector<protocol::SplitTags>> table;
  for (const auto& [index, tags] : planner::find_split_functions(*module.file)) {
    const std::uint32_t function = module.functions[index].info.function;
    if (function == 0) continue;
    if (!table) table = std::make_shared<std::vector<protocol::SplitTags>>(*split_tags_);
    if (function >= table->size()) table->resize(function + 1);
    (*table)[function] = tags;
  }
  const std::lock_guard lock(split_mutex_);
  if (table) split_tags_ = std::move(table);
}

std::shared_ptr<const std::vector<protocol::SplitTags>> Catalog::split_tags() const {
  const std::lock_guard lock(split_mutex_);
  return split_tags_;
}

std::uint32_t Catalog::merged_callee(std::uint32_t function) const {
  const std::lock_guard lock(merged_mutex_);
  const auto found = merged_calls_.find(function);
  return found != merged_calls_.end() ? found->second.callee : 0;
}

std::uint64_t Catalog::merged_call_address(std::uint32_t function) const {
  const std::lock_guard lock(merged_mutex_);
  const auto found = merged_calls_.find(function);
  return found != merged_calls_.end() ? found->second.address : 0;
}

std::uint32_t Catalog::name_function(planner::ModuleFile& file, std::uint64_t address,
                                     std::uint32_t size, const std::string& symbol) {
  std::uint32_t& id = id_at(file, address);
  if (id == 0) {
    id = add_now(
        {&file, address},
        with_source(
            file, {.symbol = symbol, .module = module_id(file), .address = address, .size = size}));
  }
  return id;
}

std::uint32_t Catalog::find_function(planner::ModuleFile& file, std::uint64_t address) {
  return id_at(file, address);
}

std::uint32_t Catalog::name_exported(planner::ModuleFile& file,
                                     const symbols::FunctionSymbol& function) {
  std::uint32_t& id = id_at(file, function.address);
  if (id == 0) {
    id = add_now({&file, function.address}, {.symbol = std::string(function.name),
                                             .module = module_id(file),
                                             .address = function.address,
                                             .size = static_cast<std::uint32_t>(function.size)});
  }
  return id;
}

std::uint32_t Catalog::name_inlined(planner::ModuleFile& file,
                                    const symbols::InlinedFunction& function) {
  const symbols::SourceLine source = function.definition.value_or(symbols::SourceLine{});
  std::uint32_t& id = known(file).inlined[{function.symbol, source.file, source.line}];
  if (id == 0) {
    id = add_without_code({.symbol = function.symbol,
                           .module = module_id(file),
                           .file = with_source_lines_ ? source.file : "",
                           .line = with_source_lines_ ? source.line : 0});
  }
  return id;
}

std::uint32_t Catalog::name_library_call(planner::ModuleFile& file, std::size_t slot) {
  Known& ids = known(file);
  ids.imports.resize(file.slots().size());
  if (ids.imports[slot] == 0) {
    ids.imports[slot] =
        add_now({&file, file.slots()[slot].address, true},
                {.symbol = planner::name_of_import(file.elf(), file.slots()[slot].name),
                 .module = ids.id,
                 .kind = trace::FunctionKind::kLibraryCall,
                 .size = filter::kLibraryCallSize});
  }
  return ids.imports[slot];
}

std::uint32_t Catalog::name_pointer_call(planner::ModuleFile& caller, const Place& definition,
                                         const std::string& symbol, const std::string& library) {
  std::uint32_t& id = known(caller).pointer_calls[symbol];
  if (id == 0) {
    id = add_now(definition, {.symbol = symbol,
                              .module = module_id(caller),
                              .kind = trace::FunctionKind::kLibraryCall,
                              .size = filter::kLibraryCallSize,
                              .library = library});
  }
  return id;
}

std::uint32_t Catalog::name_module(planner::ModuleFile& file) {
  std::uint32_t& id = known(file).whole;
  if (id == 0) {
    id = add_now(
        {&file, file.begin()},
        {.symbol = file.name_of_module(), .module = module_id(file), .address = file.begin()});
  }
  return id;
}

std::uint32_t Catalog::name_marker(const std::string& name, std::uint64_t id) {
  if (!event_module_) event_module_ = writer_.add_module({.path = trace::kEventModule});
  added_.push_back({.symbol = name, .module = *event_module_, .address = id});
  places_.emplace_back();
  write_added();
  return count() - 1;
}

}  // namespace mixtrace::recorder
