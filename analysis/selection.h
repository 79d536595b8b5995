// Which calls of a trace an analysis looks at, as the user asked.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "filter/config.h"
#include "protocol/filter_machine.h"
#include "symbols/demangle.h"
#include "trace/model.h"

namespace mixtrace::analysis {

struct Selection {
  std::vector<filter::RuleOption> rules;  // -F and -N, in command-line order.
  filter::PatternLanguage language = filter::PatternLanguage::kRegex;
  std::optional<symbols::DemangleStyle> demangle;        // By default the recording's.
  std::uint32_t max_depth = protocol::kLargestMaxDepth;  // -D. By default all that was recorded.
  trace::Nanos min_duration = 0;                         // -t
  std::vector<std::int32_t> tids;                        // Empty for all.
  bool library_calls = true;                             // Not --no-libcall.
};

}  // namespace mixtrace::analysis
