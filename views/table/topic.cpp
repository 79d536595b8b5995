#include "views/table/topic.h"

#include <algorithm>

namespace mixtrace::views {

std::vector<const Topic*> topics_in(Topics topics, const trace::Reader& reader) {
  std::vector<const Topic*> present;
  for (const Topic* topic : topics) {
    if (topic->is_in != nullptr && topic->is_in(reader)) present.push_back(topic);
  }
  std::ranges::stable_sort(present, {}, &Topic::key);
  return present;
}

RowTable::Value rank_cell(std::int32_t rank) {
  return rank == trace::kNoRank ? RowTable::Value() : rank;
}

RowTable::Value unless_zero(std::uint64_t number) {
  return number == 0 ? RowTable::Value() : number;
}

std::string path_cell(analysis::FunctionNames& names, std::span<const trace::FunctionId> path) {
  std::string text;
  for (const trace::FunctionId function : path) {
    (text += text.empty() ? "" : RowTable::kPathSeparator) += names.of(function);
  }
  return text;
}

}  // namespace mixtrace::views
