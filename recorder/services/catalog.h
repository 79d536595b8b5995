// Gives modules and functions their ids, and writes their names to the trace before any event can
// refer to them. A function keeps its id in all processes. Not thread-safe, but for count(),
// has_source_lines(), merged_callee() and split_tags().
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "planner/loaded_module.h"
#include "protocol/function_table.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

class Catalog {
 public:
  Catalog(trace::Writer& writer, bool with_source_lines);

  trace::ModuleId module_id(planner::ModuleFile& file);

  // Fills in the function of each choice that is to be recorded. Every few thousand it calls
  // `pause`, during which others may use the catalog.
  void name_functions(
      planner::LoadedModule& module, const std::function<void()>& pause = [] {});
  std::uint32_t name_function(planner::ModuleFile& file, std::uint64_t address, std::uint32_t size,
                              const std::string& symbol);
  // 0 if the function that starts there has no id yet.
  std::uint32_t find_function(planner::ModuleFile& file, std::uint64_t address);
  // Unlike name_function(), it reads neither symbols nor DWARF.
  std::uint32_t name_exported(planner::ModuleFile& file, const symbols::FunctionSymbol& function);
  // All copies that are inlined into the file share an id.
  std::uint32_t name_inlined(planner::ModuleFile& file, const symbols::InlinedFunction& function);
  // `slot` is an index into the file's.
  std::uint32_t name_library_call(planner::ModuleFile& file, std::size_t slot);
  // Stands for all of the file's code that has no id of its own.
  std::uint32_t name_module(planner::ModuleFile& file);
  // For an event. `id` is uftrace's.
  std::uint32_t name_marker(const std::string& name, std::uint64_t id);
  // One that has no place in any module, as in Python.
  std::uint32_t add_without_code(trace::Function function);

  // From now on, keeps a copy of what it writes of each function. The first has id 1.
  void keep_functions() { keeps_functions_ = true; }
  const std::vector<trace::Function>& kept_functions() const { return kept_; }

  bool has_source_lines() const { return with_source_lines_; }

  // Every valid id is below this.
  std::uint32_t count() const { return count_.load(std::memory_order_acquire); }

  // The function whose calls from this one have no hook of their own; else 0.
  std::uint32_t merged_callee(std::uint32_t function) const;

  // Where in its file it makes that call.
  std::uint64_t merged_call_address(std::uint32_t function) const;

  // By function, up to the last that has any.
  std::shared_ptr<const std::vector<protocol::SplitTags>> split_tags() const;

  // Whether it has had Hook::kWrapper.
  bool is_wrapper(std::uint32_t function) const { return wrappers_.contains(function); }

  struct Place {
    planner::ModuleFile* file = nullptr;
    std::uint64_t address = 0;  // Of the function, or of a library call's slot.
    bool is_library_call = false;
  };
  const Place& place_of(std::uint32_t function) const { return places_.at(function); }

  // A library call that has no slot, and so is known by the definition that it reaches.
  std::uint32_t name_pointer_call(planner::ModuleFile& caller, const Place& definition,
                                  const std::string& symbol, const std::string& library);

 private:
  struct Known {
    trace::ModuleId id{};
    std::vector<std::uint32_t> functions, imports;  // In step with the file's.
    std::map<std::uint64_t, std::uint32_t> others;  // By address, while `functions` is empty too.
    std::map<std::tuple<std::string, std::string, std::uint32_t>, std::uint32_t> inlined;
    std::map<std::string, std::uint32_t> pointer_calls;
    std::uint32_t whole = 0;
  };

  struct MergedCall {
    std::uint32_t callee = 0;
    std::uint64_t address = 0;
  };

  Known& known(planner::ModuleFile& file);
  std::uint32_t& id_at(planner::ModuleFile& file, std::uint64_t address);
  trace::Function with_source(planner::ModuleFile& file, trace::Function function) const;
  std::uint32_t add(const Place& place, trace::Function function);
  std::uint32_t add_now(const Place& place, trace::Function function);
  void write_added();
  void note_split_functions(const planner::LoadedModule& module);

  trace::Writer& writer_;
  const bool with_source_lines_;
  std::unordered_map<const planner::ModuleFile*, Known> files_;
  std::optional<trace::ModuleId> event_module_;
  std::vector<Place> places_{1};  // Id 0 is the trace's placeholder.
  bool keeps_functions_ = false;
  std::vector<trace::Function> added_, kept_;
  std::unordered_set<std::uint32_t> wrappers_;
  std::atomic<std::uint32_t> count_{1};
  mutable std::mutex merged_mutex_;
  std::unordered_map<std::uint32_t, MergedCall> merged_calls_;
  mutable std::mutex split_mutex_;
  std::shared_ptr<const std::vector<protocol::SplitTags>> split_tags_ =
      std::make_shared<std::vector<protocol::SplitTags>>();
};

}  // namespace mixtrace::recorder
