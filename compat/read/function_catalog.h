// uftrace records addresses, and the model has function ids. The catalog fills the tables of
// modules, mappings and functions as the reader's first pass meets addresses.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "compat/read/argument_layout.h"
#include "compat/read/open_options.h"
#include "compat/read/recording_info.h"
#include "trace/memory_budget.h"

namespace mixtrace::trace::uftrace {

// What a function's entries, or its exits, have in their payloads.
struct Layout {
  SpecList specs;
  std::vector<const Enum*> enums;  // In step with them; null where there is none.
};

// Thread-safe.
class FunctionCatalog {
 public:
  // `metadata` has its sessions. All references must outlive the catalog.
  FunctionCatalog(const std::string& directory, const RecordingInfo& info, const TaskList& tasks,
                  const ReadOptions& options, Metadata& metadata, MemoryBudget& budget);

  FunctionId resolve(SessionId session, Nanos time, std::uint64_t address);

  // The first time after `time` at which an address may change its meaning, by dlopen.
  Nanos next_change(SessionId session, Nanos time) const;

  // A pseudo-function for an event.
  FunctionId event(std::uint64_t id);
  // One of the kernel's or the scheduler's.
  FunctionId pseudo_function(const char* module, const Function& function);

  // Null if it is not known.
  const Layout* layout(FunctionId function, bool result);

  struct Place {
    const Symbol* symbol = nullptr;  // Of a function or of data.
    std::uint64_t offset = 0;        // Within it.
  };
  Place symbol_at(SessionId session, Nanos time, std::uint64_t address);

  // For a copy of the open calls that the first pass keeps. Throws DirectoryError.
  void charge(std::size_t bytes) { budget_.spend(bytes); }

  // Gives each library call the first module at start-up whose symbol file defines its name.
  void name_libraries();

  // From now on the tables stay as they are, and whatever is new is <unknown>.
  void freeze() { frozen_ = true; }

  const std::string& symbol(FunctionId function) const {
    return metadata_.functions[index_of(function)].symbol;
  }
  const ReadOptions& options() const { return options_; }
  unsigned word_size() const { return info_.word_size; }
  bool returns_are_estimated() const { return info_.start.estimated_returns; }
  const std::vector<std::string>& modules_without_symbols() const { return without_symbols_; }

 private:
  struct Region {
    ModuleId module{};
    std::uint64_t start = 0;
    std::uint64_t end = 0;  // Not known for a library loaded late.
    Nanos since = 0;
  };
  struct AddressSpace {
    std::vector<Region> at_start;
    std::vector<Region> loaded_late;  // By time.
  };
  struct Range {
    std::uint64_t start = 0;
    std::uint32_t size = 0;
    FunctionId function{};
    bool met = false;
  };

  ModuleId module_id(const std::string& path, std::string_view build_id = {});
  void read_map(const Session& session, AddressSpace& space);
  void read_event_names();
  void search_regions(SessionId session, Nanos time, std::uint64_t address,
                      const auto& search) const;
  SymbolFiles load_symbols(const Region& region) const;
  const Enum* find_enum(ModuleId module, const std::string& name);
  std::vector<Range>& ranges_of(const Region& region);
  std::optional<FunctionId> find_in(const Region& region, std::uint64_t address);
  FunctionId named(const std::string& name, const std::string& module, std::uint64_t address,
                   FunctionKind kind);
  FunctionId add(Symbol symbol);

  const std::string& directory_;
  const RecordingInfo& info_;
  const ReadOptions options_;
  const std::vector<Enum> builtin_enums_;
  Metadata& metadata_;
  MemoryBudget& budget_;
  std::vector<AddressSpace> spaces_;  // By session.
  std::map<std::uint64_t, std::string> event_names_;
  bool frozen_ = false;

  std::mutex mutex_;
  std::map<std::string, ModuleId> modules_by_path_;
  std::map<ModuleId, std::vector<Range>> ranges_;
  std::map<ModuleId, std::vector<Enum>> enums_;
  std::map<ModuleId, SymbolFiles> all_symbols_;  // Only of modules that values point into.
  std::map<std::string, FunctionId> by_name_;    // Events and unknown addresses.
  std::vector<Signature> signatures_;            // By function.
  std::map<std::pair<FunctionId, bool>, std::optional<Layout>> layouts_;
  std::vector<std::string> without_symbols_;
};

}  // namespace mixtrace::trace::uftrace
