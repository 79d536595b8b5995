// A hook that *rests* has been taken out, so a call of its function has no frame. When a look at
// the stack meets such a call, all it has is a return address. The *entrances* are the table in
// which the runtime finds, by address, which hooked function that is, and the patch that makes it
// rest.
#pragma once

#include <map>
#include <vector>

#include "planner/loaded_module.h"

namespace mixtrace::planner {

class EntranceList {
 public:
  explicit EntranceList(LoadedModule& module) : module_(module), file_(*module.file) {}

  // Library calls come first. `rest` is what would take the hook out.
  void add_library_call(const SlotBranch& branch, const protocol::RestPatch& rest);
  void add_function(std::size_t index, const protocol::RestPatch& rest);

  // Appends them in the form that protocol::PlanBody describes.
  void append_to(std::vector<std::uint8_t>& arena, protocol::PlanBody& body);

  // No module's list is longer.
  static std::uint64_t size_bound(const LoadedModule& module);

 private:
  std::uint32_t offset_of(std::uint64_t address) const;
  void add_patched_calls(std::size_t index);
  void add_tail_calls(const FunctionFacts& facts, protocol::Entrance& entrance);

  LoadedModule& module_;
  ModuleFile& file_;
  std::vector<protocol::Entrance> entrances_, patched_calls_;
  std::vector<protocol::TailCall> tails_;
  std::map<std::uint64_t, std::uint32_t> library_calls_;  // An entrance's offset, by its slot.
};

// Whether the branch is that of a PLT stub, which is all that runs there.
bool is_in_plt(const symbols::ElfFile& file, const SlotBranch& branch);

}  // namespace mixtrace::planner
