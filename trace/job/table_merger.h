// Joins the tables of several traces. Equal modules and functions get one id.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/job/function_map.h"
#include "trace/job/sample_merger.h"
#include "trace/reader.h"

namespace mixtrace::trace {

class TableMerger {
 public:
  // From a part's own ids to the merged ones.
  struct IdMaps {
    FunctionMap functions;
    SampleMap samples;
  };

  explicit TableMerger(Metadata& merged);

  // The part's sessions and streams follow those added before.
  IdMaps add(Metadata part, std::int32_t rank);

 private:
  FunctionMap add_functions(std::vector<Function>& functions, const std::vector<ModuleId>& modules);
  FunctionId find_or_add(Function& function);

  Metadata& merged_;
  std::map<std::pair<std::string, std::string>, ModuleId> modules_;
  std::unordered_multimap<std::size_t, FunctionId> functions_;  // By hash.
  SampleMerger samples_;
};

}  // namespace mixtrace::trace
