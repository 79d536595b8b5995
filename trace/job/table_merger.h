// Joins the tables of several traces. Equal modules and functions get one id.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/reader.h"

namespace mixtrace::trace {

class TableMerger {
 public:
  // By a part's own function id. Null where that is the merged id too.
  using FunctionMap = std::shared_ptr<const std::vector<FunctionId>>;

  explicit TableMerger(Metadata& merged);

  // The part's sessions and streams follow those added before.
  FunctionMap add(Metadata part, std::int32_t rank);

 private:
  FunctionMap add_functions(std::vector<Function>& functions, const std::vector<ModuleId>& modules);
  FunctionId find_or_add(Function& function);

  Metadata& merged_;
  std::map<std::pair<std::string, std::string>, ModuleId> modules_;
  std::unordered_multimap<std::size_t, FunctionId> functions_;  // By hash.
  FunctionMap latest_;  // Most ranks run one program, and number its functions alike.
};

}  // namespace mixtrace::trace
