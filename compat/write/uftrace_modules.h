// uftrace's records hold addresses, which its maps and symbol files turn back into names.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/process_addresses.h"
#include "trace/reader.h"

namespace mixtrace::compat {

// A function keeps its address where that tells it from all others. The rest, such as Python's,
// are put in a module of their own that never existed.
class UftraceModules {
 public:
  using AddFile = std::function<void(const std::string& name, const std::string& content)>;

  explicit UftraceModules(const trace::Metadata& metadata);

  std::uint64_t address_of(trace::FunctionId function, trace::SessionId session, trace::Nanos time);

  // The format has one list of specs for all calls of a function. The first that is offered
  // becomes that list; returns whether `specs` are it.
  bool agree_on_specs(trace::FunctionId function, bool is_result, const std::string& specs);

  // Makes a recorded pointer show as &symbol again.
  void name_address(trace::SessionId session, std::uint64_t address, std::string_view symbol);

  // The maps, and the .sym and .dbg files.
  void write_files(const AddFile& add_file) const;
  // task.txt's DLOP lines.
  std::string late_libraries(const trace::Session& session, std::int32_t pid) const;

 private:
  struct Symbol {
    std::uint64_t offset = 0;
    trace::FunctionId function{};
  };
  struct Layout {
    trace::Module module;
    std::uint64_t origin = 0;     // The address in the file that offsets count from.
    std::vector<Symbol> symbols;  // By offset.
    std::uint64_t size = 0;
    std::map<std::uint64_t, std::string> pointees;  // By offset. None is inside a function.

    bool is_empty() const { return symbols.empty() && pointees.empty(); }
  };
  struct Specs {
    std::string arguments, result;
  };

  const trace::Function& function(trace::FunctionId id) const {
    return metadata_.functions[trace::index_of(id)];
  }
  void place(Layout& layout, std::vector<trace::FunctionId> functions, bool is_relocated);
  void place_in_spare(trace::FunctionId id);
  std::string map_text(const trace::Session& session) const;
  std::string symbol_text(const Layout& layout) const;
  std::string debug_text(const Layout& layout) const;

  const trace::Metadata& metadata_;
  analysis::ProcessAddresses addresses_;
  std::vector<Layout> layouts_;  // By module.
  Layout spare_;
  std::vector<bool> is_spare_;               // By function.
  std::vector<trace::FunctionId> stand_in_;  // By function: the first of its name and address.
  std::map<trace::FunctionId, Specs> specs_;
};

}  // namespace mixtrace::compat
