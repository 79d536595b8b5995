#include "planner/files/split_functions.h"

#include <functional>
#include <unordered_map>

#include "symbols/generated_symbols.h"

namespace mixtrace::planner {
namespace {

// All parts of one function share it, whichever module they are in.
std::uint32_t tag_of(std::string_view part) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(part.substr(0, part.find('.')))) |
         1U;
}

}  // namespace

std::map<std::size_t, protocol::SplitTags> find_split_functions(ModuleFile& file) {
  std::map<std::size_t, protocol::SplitTags> found;
  std::unordered_map<std::uint64_t, std::string_view> parts;
  const auto& functions = file.functions();
  for (std::size_t index = 0; index < functions.size(); index++) {
    if (!symbols::is_split_part(functions[index].name)) continue;
    parts[functions[index].address] = functions[index].name;
    found[index].as_part = tag_of(functions[index].name);
  }
  const ModuleFacts& facts = file.facts();
  for (std::size_t index = 0; !parts.empty() && index < functions.size(); index++) {
    for (const Call& call : facts.calls_of(facts.functions[index])) {
      const auto part = parts.find(call.target);
      if (part != parts.end() && symbols::is_head_of(functions[index].name, part->second))
        found[index].as_head = tag_of(part->second);
    }
  }
  return found;
}

}  // namespace mixtrace::planner
