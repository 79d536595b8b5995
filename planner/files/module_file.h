// One ELF file and what has been learnt about it, shared by all processes that load it. Each part
// is read on first use, as most libraries need none. Thread-safe, but for the facts.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "arch/code_facts.h"
#include "compat/read/saved_symbols.h"
#include "planner/files/facts_cache.h"
#include "symbols/elf_file.h"
#include "symbols/function_table.h"
#include "symbols/source_lines.h"

namespace mixtrace::planner {

class ModuleFile {
 public:
  ModuleFile(std::shared_ptr<const symbols::ElfFile> elf, const FactsCache& cache,
             const trace::SavedSymbols* saved = nullptr);

  const symbols::ElfFile& elf() const { return *elf_; }
  const std::shared_ptr<const symbols::ElfFile>& shared_elf() const { return elf_; }
  // From --with-syms; empty without it. Its addresses count from begin().
  const trace::uftrace::SymbolFiles& saved() const { return saved_; }
  const symbols::FunctionTable& table();
  std::span<const symbols::FunctionSymbol> functions() { return table().functions(); }
  const ModuleFacts& facts();
  // Of a library's function by itself, which is far quicker than facts().
  FunctionFacts facts_alone(const symbols::FunctionSymbol& function);
  // Makes that quicker still for many, which are cached together.
  void prepare_facts_alone(std::span<const symbols::FunctionSymbol> some);
  const std::vector<SystemCall>& system_calls();
  symbols::SourceLines& lines();

  // By address.
  const std::vector<symbols::ImportSlot>& slots();
  std::optional<std::size_t> slot_at(std::uint64_t address);
  std::optional<std::size_t> function_at(std::uint64_t address);
  // The function that a .cold part belongs to, or `part` itself if it is whole. Null if unknown.
  const symbols::FunctionSymbol* whole_function(const symbols::FunctionSymbol& part);

  // The extent of its segments.
  std::uint64_t begin() const { return begin_; }
  std::uint64_t end() const { return end_; }

  // A function's symbol as a trace stores it; see symbols/stored_symbol.h. Empty if it has none.
  std::string_view symbol_of(const symbols::FunctionSymbol& function);
  // The same, but "<FILE+0xOFFSET>" for a function without one.
  std::string name_of(const symbols::FunctionSymbol& function);
  std::string name_of_address(std::uint64_t address) const;
  // "<FILE>", for all of its code that has no name of its own.
  std::string name_of_module() const;

 private:
  void read_names();

  std::shared_ptr<const symbols::ElfFile> elf_;
  const FactsCache& cache_;
  std::uint64_t begin_ = 0, end_ = 0;
  trace::uftrace::SymbolFiles saved_;
  std::once_flag table_read_, lines_read_, slots_read_, names_read_, facts_read_,
      system_calls_read_;
  std::optional<symbols::FunctionTable> table_;
  std::vector<std::uint64_t> starts_;
  std::unordered_map<std::uint64_t, std::string> names_;  // By address; few functions have one.
  std::optional<ModuleFacts> facts_;
  std::map<std::uint64_t, FunctionFacts> facts_alone_;  // By address.
  std::vector<SystemCall> system_calls_;
  std::optional<symbols::SourceLines> lines_;
  std::optional<std::vector<symbols::ImportSlot>> slots_;
};

class ModuleFiles {
 public:
  // `symbol_directory` is that of --with-syms. Throws Error.
  explicit ModuleFiles(const std::string& symbol_directory = {});

  // A file that has changed since it was last opened is another file. Throws Error.
  ModuleFile& open(const std::string& path);

 private:
  using Identity =
      std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

  FactsCache cache_{FactsCache::default_directory()};
  std::optional<trace::SavedSymbols> saved_;
  std::map<Identity, std::unique_ptr<ModuleFile>> files_;
};

}  // namespace mixtrace::planner
