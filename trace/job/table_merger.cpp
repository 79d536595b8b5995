#include "trace/job/table_merger.h"

#include <algorithm>
#include <tuple>

#include "trace/directory_error.h"
#include "trace/limits.h"

namespace mixtrace::trace {
namespace {

auto identity_of(const Function& function) {
  return std::tie(function.address, function.module, function.kind, function.line, function.symbol,
                  function.file);
}

}  // namespace

TableMerger::TableMerger(Metadata& merged) : merged_(merged), samples_(merged.samples) {
  merged_.functions = {{.symbol = "<unknown>"}};
}

FunctionId TableMerger::find_or_add(Function& function) {
  const std::size_t hash =
      std::hash<std::string>()(function.symbol) + function.address * 31 + index_of(function.module);
  for (auto [entry, end] = functions_.equal_range(hash); entry != end; ++entry) {
    if (identity_of(merged_.functions[index_of(entry->second)]) == identity_of(function)) {
      return entry->second;
    }
  }
  if (merged_.functions.size() >= kMaxIds) {
    throw DirectoryError("cannot read the job", "its ranks have too many different functions",
                         "choose fewer with --rank");
  }
  const auto id = static_cast<FunctionId>(merged_.functions.size());
  merged_.functions.push_back(std::move(function));
  functions_.emplace(hash, id);
  return id;
}

FunctionMap TableMerger::add_functions(std::vector<Function>& functions,
                                       const std::vector<ModuleId>& modules) {
  FunctionMap map;
  FunctionId id{};
  for (std::uint32_t index = 1; index < functions.size(); index++) {
    Function& function = functions[index];
    function.module = modules[index_of(function.module)];
    // Most ranks run one program, and list its functions in the same order.
    const std::uint32_t guess = index_of(id) + 1;
    const bool is_right = guess < merged_.functions.size() &&
                          identity_of(merged_.functions[guess]) == identity_of(function);
    id = is_right ? FunctionId{guess} : find_or_add(function);
    map.append(id);
  }
  return map;
}

TableMerger::IdMaps TableMerger::add(Metadata part, std::int32_t rank) {
  std::vector<ModuleId> modules;
  for (Module& module : part.modules) {
    const auto [entry, is_new] = modules_.try_emplace(
        {module.path, module.build_id}, static_cast<ModuleId>(merged_.modules.size()));
    if (is_new) merged_.modules.push_back(std::move(module));
    modules.push_back(entry->second);
  }
  FunctionMap functions = add_functions(part.functions, modules);

  for (Stream& stream : part.streams) {
    stream.session = static_cast<SessionId>(merged_.sessions.size() + index_of(stream.session));
    stream.rank = rank;
    merged_.streams.push_back(std::move(stream));
  }
  for (Session& session : part.sessions) {
    for (Mapping& mapping : session.mappings) mapping.module = modules[index_of(mapping.module)];
    session.rank = rank;
    merged_.sessions.push_back(std::move(session));
  }
  for (ExternalEvent& event : part.external_events) {
    event.marker = functions(event.marker);
    merged_.external_events.push_back(std::move(event));
  }
  std::vector<std::string>& enums = merged_.enum_definitions;
  for (std::string& text : part.enum_definitions) {
    if (std::count(enums.begin(), enums.end(), text) == 0) enums.push_back(std::move(text));
  }
  SampleMap samples = samples_.add(part.samples, functions);
  return {std::move(functions), std::move(samples)};
}

}  // namespace mixtrace::trace
