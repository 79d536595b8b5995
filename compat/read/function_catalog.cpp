#include "compat/read/function_catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "compat/read/saved_symbols.h"
#include "trace/events.h"
#include "trace/input_file.h"
#include "trace/limits.h"
#include "trace/text_fields.h"
#include "utils/files.h"

namespace mixtrace::trace::uftrace {
namespace {

constexpr const char* kPythonModule = "python.fake";
constexpr const char* kUnknownModule = "[unknown]";

}  // namespace

FunctionCatalog::FunctionCatalog(const std::string& directory, const RecordingInfo& info,
                                 const TaskList& tasks, const ReadOptions& options,
                                 Metadata& metadata, MemoryBudget& budget)
    : directory_(directory),
      info_(info),
      options_(options),
      builtin_enums_(parse_enums(info.builtin_enums)),
      metadata_(metadata),
      budget_(budget),
      spaces_(metadata.sessions.size()) {
  module_id(info.start.executable, info.start.build_id);
  add({{.symbol = "<unknown>"}});
  read_event_names();
  std::map<std::string, std::size_t> by_name;
  for (std::size_t i = 0; i < spaces_.size(); ++i) {
    if (by_name.emplace(metadata.sessions[i].name, i).second) {
      read_map(metadata.sessions[i], spaces_[i]);
    }
  }
  for (const TaskList::Library& library : tasks.libraries) {
    if (const auto found = by_name.find(library.session); found != by_name.end()) {
      spaces_[found->second].loaded_late.push_back(
          {.module = module_id(library.path), .start = library.base, .since = library.time});
    }
  }
  for (std::size_t i = 0; i < spaces_.size(); ++i) {
    Session& session = metadata.sessions[i];
    for (const Region& region : spaces_[i].at_start) {
      session.mappings.push_back({region.module, region.start, session.start, false});
    }
    for (const Region& region : spaces_[i].loaded_late) {
      session.mappings.push_back({region.module, region.start, region.since, true});
    }
  }
}

// Offers `search` the regions that may hold the address, until it returns true.
void FunctionCatalog::search_regions(SessionId session, Nanos time, std::uint64_t address,
                                     const auto& search) const {
  const AddressSpace& space = spaces_[index_of(session)];
  for (const Region& region : space.at_start) {
    if (address >= region.start && address < region.end && search(region)) return;
  }
  // The nearest base below the address, and of equals the latest, unless its symbols disagree.
  const Region* nearest = nullptr;
  for (auto region = space.loaded_late.rbegin(); region != space.loaded_late.rend(); ++region) {
    if (region->since > time || address < region->start) continue;
    if (nearest != nullptr && region->start <= nearest->start) continue;
    nearest = &*region;
    if (search(*region)) return;
  }
}

FunctionCatalog::Place FunctionCatalog::symbol_at(SessionId session, Nanos time,
                                                  std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  Place place;
  search_regions(session, time, address, [&](const Region& region) {
    const auto [entry, is_new] = all_symbols_.try_emplace(region.module);
    if (is_new) entry->second = load_symbols(region);
    const Symbol* symbol = entry->second.find(address - region.start);
    if (symbol != nullptr) place = {symbol, address - region.start - symbol->function.address};
    return symbol != nullptr;
  });
  return place;
}

FunctionId FunctionCatalog::resolve(SessionId session, Nanos time, std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  std::optional<FunctionId> found;
  search_regions(session, time, address, [&](const Region& region) {
    found = find_in(region, address);
    return found.has_value();
  });
  // Python functions are numbered from 1.
  if (!found && address < kMaxIds && (!frozen_ || modules_by_path_.contains(kPythonModule))) {
    found = find_in({module_id(kPythonModule)}, address);
  }
  if (found) return *found;
  return named(fmt::format("<{:x}>", address), kUnknownModule, address, FunctionKind::kNative);
}

Nanos FunctionCatalog::next_change(SessionId session, Nanos time) const {
  const std::vector<Region>& regions = spaces_[index_of(session)].loaded_late;
  const auto next = std::partition_point(regions.begin(), regions.end(),
                                         [&](const Region& r) { return r.since <= time; });
  return next == regions.end() ? std::numeric_limits<Nanos>::max() : next->since;
}

FunctionId FunctionCatalog::event(std::uint64_t id) {
  const auto found = event_names_.find(id);
  return pseudo_function(
      kEventModule,
      {.symbol = found != event_names_.end() ? found->second : fmt::format("event:{}", id),
       .address = id});
}

FunctionId FunctionCatalog::pseudo_function(const char* module, const Function& function) {
  const std::lock_guard lock(mutex_);
  return named(function.symbol, module, function.address, function.kind);
}

const Layout* FunctionCatalog::layout(FunctionId id, bool result) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = layouts_.try_emplace({id, result});
  std::optional<Layout>& layout = entry->second;
  if (is_new) {
    const Function& function = metadata_.functions[index_of(id)];
    auto specs = find_layout({info_, function, signatures_[index_of(id)],
                              metadata_.modules[index_of(function.module)].path, options_.demangler,
                              result});
    if (!specs) return nullptr;
    layout = Layout{std::move(*specs)};
    for (const ValueSpec& spec : layout->specs) {
      layout->enums.push_back(
          spec.format == ValueFormat::kEnum ? find_enum(function.module, spec.type_name) : nullptr);
    }
  }
  return layout ? &*layout : nullptr;
}

const Enum* FunctionCatalog::find_enum(ModuleId module, const std::string& name) {
  for (const std::vector<Enum>* enums : {&std::as_const(enums_[module]), &builtin_enums_}) {
    for (const Enum& type : *enums) {
      if (type.name != name) continue;
      std::vector<std::string>& known = metadata_.enum_definitions;
      if (!frozen_ && std::find(known.begin(), known.end(), type.definition()) == known.end()) {
        known.push_back(type.definition());
      }
      return &type;
    }
  }
  return nullptr;
}

ModuleId FunctionCatalog::module_id(const std::string& path, std::string_view build_id) {
  const auto [entry, is_new] =
      modules_by_path_.try_emplace(path, static_cast<ModuleId>(metadata_.modules.size()));
  if (is_new) metadata_.modules.push_back({path, std::string(build_id)});
  return entry->second;
}

// "START-END PERMISSIONS OFFSET DEVICE INODE    PATH[ build-id:HEX]".
void FunctionCatalog::read_map(const Session& session, AddressSpace& space) {
  if (session.name.find('/') != std::string::npos) return;
  const std::string content =
      read_prefix(fmt::format("{}/sid-{}.map", directory_, session.name), kMaxTextFileSize);
  for (std::string_view text = content; !text.empty();) {
    std::string_view line = take_until(text, '\n').substr(0, kMaxTextSize);
    const auto start = parse_number<std::uint64_t>(take_until(line, '-'), 16);
    const auto end = parse_number<std::uint64_t>(take_until(line, ' '), 16);
    for (int field = 0; field < 4; ++field) take_until(line, ' ');
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (!start || !end || line.empty() || line.starts_with('[')) continue;

    constexpr std::string_view kBuildIdKey = " build-id:";
    const std::string path(line.substr(0, line.rfind(kBuildIdKey)));
    line.remove_prefix(path.size());
    take_prefix(line, kBuildIdKey);
    const ModuleId module = module_id(path, line);
    if (!space.at_start.empty() && space.at_start.back().module == module) {
      space.at_start.back().end = *end;
    } else {
      space.at_start.push_back({module, *start, *end});
    }
  }
}

void FunctionCatalog::read_event_names() {
  for (const CounterSet& set : kCounterSets) {
    event_names_[set.read_id] = fmt::format("read:{}", set.name);
    event_names_[set.diff_id] = fmt::format("diff:{}", set.name);
  }
  event_names_[kWatchCpuEvent] = "watch:cpu";
  event_names_[kWatchVariableEvent] = "watch:var";
  const std::string content = read_prefix(directory_ + "/events.txt", kMaxTextFileSize);
  for (std::string_view text = content; !text.empty();) {
    std::string_view line = take_until(text, '\n').substr(0, kMaxTextSize);
    if (!take_prefix(line, "EVENT: ")) continue;
    if (const auto id = parse_number<std::uint64_t>(take_until(line, ' ')))
      event_names_[*id] = line;
  }
}

SymbolFiles FunctionCatalog::load_symbols(const Region& region) const {
  const Module& module = metadata_.modules[index_of(region.module)];
  SymbolFiles files = options_.symbols ? options_.symbols->of(module, region.start) : SymbolFiles();
  return files.symbols.empty() ? read_symbols(directory_, module) : files;
}

void FunctionCatalog::name_libraries() {
  std::multimap<std::string_view, Function*> calls;
  for (Function& function : metadata_.functions) {
    if (function.kind == FunctionKind::kLibraryCall) calls.emplace(function.symbol, &function);
  }
  for (const AddressSpace& space : spaces_) {
    for (const Region& region : space.at_start) {
      if (calls.empty()) return;
      for (const Symbol& symbol : load_symbols(region).symbols) {
        if (!symbol.is_code || symbol.function.kind == FunctionKind::kLibraryCall) continue;
        const auto [first, end] = calls.equal_range(symbol.function.symbol);
        for (auto call = first; call != end; ++call) {
          call->second->library = file_name(metadata_.modules[index_of(region.module)].path);
        }
        calls.erase(first, end);
      }
    }
  }
}

// Every function of the module enters the table, so that a filter can match one that never ran.
std::vector<FunctionCatalog::Range>& FunctionCatalog::ranges_of(const Region& region) {
  const ModuleId module = region.module;
  const auto [entry, is_new] = ranges_.try_emplace(module);
  std::vector<Range>& ranges = entry->second;
  if (!is_new || frozen_) return ranges;
  const std::string& path = metadata_.modules[index_of(module)].path;
  SymbolFiles files = load_symbols(region);
  enums_[module] = std::move(files.enums);
  for (Symbol& symbol : files.symbols) {
    if (!symbol.is_code) continue;
    Function& function = symbol.function;
    function.module = module;
    if (path == kPythonModule) {
      function.kind = function.kind == FunctionKind::kLibraryCall ? FunctionKind::kPythonLibrary
                                                                  : FunctionKind::kPython;
    }
    ranges.push_back({function.address, function.size});
    ranges.back().function = add(std::move(symbol));
  }
  if (ranges.empty() && path != kPythonModule) without_symbols_.emplace_back(file_name(path));
  return ranges;
}

std::optional<FunctionId> FunctionCatalog::find_in(const Region& region, std::uint64_t address) {
  std::vector<Range>& ranges = ranges_of(region);
  const std::uint64_t offset = address - region.start;
  const auto next = std::partition_point(ranges.begin(), ranges.end(),
                                         [&](const Range& r) { return r.start <= offset; });
  if (next == ranges.begin() || offset - next[-1].start >= next[-1].size) return std::nullopt;
  Range& range = next[-1];
  // uftrace shows the address that it recorded, which lies just after the call of its hook.
  if (!frozen_ && !std::exchange(range.met, true)) {
    metadata_.functions[index_of(range.function)].address = offset;
  }
  return range.function;
}

FunctionId FunctionCatalog::named(const std::string& name, const std::string& module,
                                  std::uint64_t address, FunctionKind kind) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  if (frozen_) return {};
  return by_name_[name] =
             add({{.symbol = name, .module = module_id(module), .kind = kind, .address = address}});
}

FunctionId FunctionCatalog::add(Symbol symbol) {
  if (metadata_.functions.size() == kMaxIds) return {};
  budget_.spend(sizeof symbol + symbol.function.symbol.size() + symbol.function.file.size());
  metadata_.functions.push_back(std::move(symbol.function));
  signatures_.push_back(std::move(symbol.signature));
  return static_cast<FunctionId>(metadata_.functions.size() - 1);
}

}  // namespace mixtrace::trace::uftrace
