#include "planner/files/module_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <iterator>

#include "planner/files/source_names.h"
#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::planner {
namespace {

// Below this, disassembling is quicker than the file system.
constexpr std::size_t kFewestFunctionsToCache = 12;
constexpr std::size_t kSmallestFileToCache = 64 << 10;
constexpr std::size_t kFewestNamesToCache = 256;

}  // namespace

ModuleFile::ModuleFile(std::shared_ptr<const symbols::ElfFile> elf, const FactsCache& cache,
                       const trace::SavedSymbols* saved)
    : elf_(std::move(elf)), cache_(cache) {
  if (!elf_->segments().empty()) begin_ = elf_->segments().front().address;
  for (const symbols::Segment& segment : elf_->segments()) {
    begin_ = std::min(begin_, segment.address);
    end_ = std::max(end_, segment.address + segment.memory_size);
  }
  if (saved != nullptr) saved_ = saved->of({elf_->path(), elf_->build_id()}, begin_);
}

const symbols::FunctionTable& ModuleFile::table() {
  std::call_once(table_read_, [this] {
    std::vector<symbols::FunctionSymbol> saved;
    for (const trace::uftrace::Symbol& symbol : saved_.symbols) {
      const trace::Function& function = symbol.function;
      if (!symbol.is_code || function.kind != trace::FunctionKind::kNative) continue;
      saved.push_back({begin_ + function.address, function.size, function.symbol});
    }
    table_.emplace(elf_, saved);
    for (const symbols::FunctionSymbol& function : table_->functions())
      starts_.push_back(function.address);
  });
  return *table_;
}

const ModuleFacts& ModuleFile::facts() {
  std::call_once(facts_read_, [this] {
    const std::span<const symbols::FunctionSymbol> all = functions();
    const auto compute = [&] { return analyse_code(*elf_, all); };
    facts_ = all.size() < kFewestFunctionsToCache
                 ? compute()
                 : cache_.find_or_compute(FactsCache::key_for(*elf_, all), all.size(), compute);
  });
  return *facts_;
}

FunctionFacts ModuleFile::facts_alone(const symbols::FunctionSymbol& function) {
  const auto [entry, is_new] = facts_alone_.try_emplace(function.address);
  if (is_new) entry->second = analyse_function(*elf_, function);
  return entry->second;
}

void ModuleFile::prepare_facts_alone(std::span<const symbols::FunctionSymbol> some) {
  const auto is_known = [&](const auto& function) {
    return facts_alone_.contains(function.address);
  };
  if (some.size() < kFewestFunctionsToCache || std::all_of(some.begin(), some.end(), is_known))
    return;
  const std::string key = FactsCache::key_for(*elf_, some) + "-alone";
  const ModuleFacts found = cache_.find_or_compute(key, some.size(), [&] {
    ModuleFacts computed;
    for (const symbols::FunctionSymbol& function : some) {
      computed.functions.push_back(facts_alone(function));
    }
    return computed;
  });
  for (std::size_t index = 0; index < some.size(); index++) {
    facts_alone_[some[index].address] = found.functions[index];
  }
}

const std::vector<SystemCall>& ModuleFile::system_calls() {
  std::call_once(system_calls_read_, [this] {
    const auto compute = [&] { return ModuleFacts{.system_calls = find_system_calls(*elf_)}; };
    const bool is_small = elf_->content().size() < kSmallestFileToCache;
    system_calls_ =
        (is_small ? compute()
                  : cache_.find_or_compute(FactsCache::key_for(*elf_, {}) + "-waits", 0, compute))
            .system_calls;
  });
  return system_calls_;
}

symbols::SourceLines& ModuleFile::lines() {
  std::call_once(lines_read_, [this] { lines_.emplace(elf_); });
  return *lines_;
}

const std::vector<symbols::ImportSlot>& ModuleFile::slots() {
  std::call_once(slots_read_, [this] {
    slots_ = elf_->import_slots();
    std::sort(slots_->begin(), slots_->end(),
              [](const auto& a, const auto& b) { return a.address < b.address; });
  });
  return *slots_;
}

std::optional<std::size_t> ModuleFile::slot_at(std::uint64_t address) {
  const std::vector<symbols::ImportSlot>& all = slots();
  const auto found = std::partition_point(all.begin(), all.end(),
                                          [&](const auto& slot) { return slot.address < address; });
  if (found == all.end() || found->address != address) return std::nullopt;
  return found - all.begin();
}

std::optional<std::size_t> ModuleFile::function_at(std::uint64_t address) {
  table();
  const auto found = std::lower_bound(starts_.begin(), starts_.end(), address);
  if (found == starts_.end() || *found != address) return std::nullopt;
  return found - starts_.begin();
}

const symbols::FunctionSymbol* ModuleFile::whole_function(const symbols::FunctionSymbol& part) {
  if (!is_cold_part(part.name)) return &part;
  const std::size_t suffix = std::min(part.name.rfind(".cold"), part.name.rfind(".__part."));
  if (suffix == std::string_view::npos) return nullptr;
  const std::string_view name = part.name.substr(0, suffix);
  std::vector<const symbols::FunctionSymbol*> namesakes;
  for (const symbols::FunctionSymbol& function : functions()) {
    if (function.name == name || std::ranges::count(function.aliases, name) != 0)
      namesakes.push_back(&function);
  }
  if (namesakes.size() < 2) return namesakes.empty() ? &part : namesakes.front();
  // Static functions of several files. DWARF gives a part the position of its whole.
  const std::optional<symbols::SourceLine> source = lines().of_function(part.address);
  const auto owner = std::ranges::find_if(namesakes, [&](const symbols::FunctionSymbol* function) {
    return lines().of_function(function->address) == source;
  });
  return owner != namesakes.end() ? *owner : namesakes.front();
}

std::string ModuleFile::name_of_module() const {
  return fmt::format("<{}>", file_name(elf_->path()));
}

// In the cache, each name follows its address and ends in a zero byte.
void ModuleFile::read_names() {
  const auto compute = [&] {
    ModuleFacts facts;
    for (const auto& [address, name] : find_source_names(*this)) {
      fmt::format_to(std::back_inserter(facts.names), "{} {}{}", address, name, '\0');
    }
    return facts;
  };
  const ModuleFacts facts =
      functions().size() < kFewestNamesToCache
          ? compute()
          : cache_.find_or_compute(FactsCache::key_for(*elf_, functions()) + "-names", 0, compute);
  for (auto next = facts.names.begin(); next != facts.names.end();) {
    const auto end = std::find(next, facts.names.end(), '\0');
    const auto blank = std::find(next, end, ' ');
    if (blank == end || end == facts.names.end()) break;
    names_[std::strtoull(&*next, nullptr, 10)].assign(blank + 1, end);
    next = end + 1;
  }
}

std::string_view ModuleFile::symbol_of(const symbols::FunctionSymbol& function) {
  std::call_once(names_read_, [this] { read_names(); });
  const auto found = names_.find(function.address);
  return found != names_.end() ? found->second : function.name;
}

std::string ModuleFile::name_of(const symbols::FunctionSymbol& function) {
  return function.name.empty() ? name_of_address(function.address)
                               : std::string(symbol_of(function));
}

std::string ModuleFile::name_of_address(std::uint64_t address) const {
  return fmt::format("<{}+{:#x}>", file_name(elf_->path()), address);
}

ModuleFiles::ModuleFiles(const std::string& symbol_directory) {
  if (!symbol_directory.empty()) saved_.emplace(symbol_directory);
}

ModuleFile& ModuleFiles::open(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) throw Error("cannot read " + path, errno_text(errno));
  std::unique_ptr<ModuleFile>& file = files_[{status.st_dev, status.st_ino, status.st_size,
                                              status.st_mtim.tv_sec, status.st_mtim.tv_nsec}];
  if (!file)
    file = std::make_unique<ModuleFile>(symbols::ElfFile::open(path), cache_,
                                        saved_ ? &*saved_ : nullptr);
  return *file;
}

}  // namespace mixtrace::planner
