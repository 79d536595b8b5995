// Chooses the function that stands for a row or a node which several functions share.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "trace/model.h"

namespace mixtrace::analysis {

class BusiestLine {
 public:
  // The times of functions on one source line, such as a template's instances, add up.
  void add(const trace::Metadata& metadata, trace::FunctionId id, std::int64_t time) {
    const trace::Function& function = metadata.functions[index_of(id)];
    if (function.line == 0) return;
    lines_.try_emplace({function.file, function.line}, Line{id}).first->second.time += time;
  }

  // A function on the line with the most time, or `usual` if no line is known.
  trace::FunctionId function_or(trace::FunctionId usual) const {
    const Line* busiest = nullptr;
    for (const auto& [place, line] : lines_) {
      if (busiest == nullptr || line.time > busiest->time) busiest = &line;
    }
    return busiest != nullptr ? busiest->function : usual;
  }

 private:
  struct Line {
    trace::FunctionId function;
    std::int64_t time = 0;
  };

  std::map<std::pair<std::string_view, std::uint32_t>, Line> lines_;
};

}  // namespace mixtrace::analysis
