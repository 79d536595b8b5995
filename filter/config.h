// The user's selection, as typed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/filter_machine.h"
#include "symbols/demangle.h"

namespace mixtrace::filter {

enum class PatternLanguage { kRegex, kGlob, kSimple };

// One use of an option. Its value is ITEM[;ITEM...], and an item is PATTERN[@WORD[,WORD...]].
struct RuleOption {
  enum Kind { kFilter, kNotrace, kCaller, kHide, kTrigger, kLocation } kind;
  std::string value;
  std::optional<PatternLanguage> language = {};  // If it is not that of the Config.
};

struct PatchOption {
  enum Kind { kPatch, kUnpatch } kind;
  std::string value;
};

// Some actions belong to recording and some to analysis. The replay of `live` has only those that
// did not act while it recorded. The raw dump has none that goes by duration, callees or size.
enum class Phase { kRecording, kAnalysis, kLiveReplay, kRawDump };

struct Config {
  std::vector<RuleOption> rules;     // In command-line order.
  std::vector<PatchOption> patches;  // Likewise.
  PatternLanguage language = PatternLanguage::kRegex;
  symbols::DemangleStyle demangle = symbols::DemangleStyle::kSimple;
  std::uint32_t max_depth = protocol::kDefaultMaxDepth;
  std::uint64_t min_duration_ns = 0;
  std::uint32_t min_size = 0;
  Phase phase = Phase::kRecording;
};

}  // namespace mixtrace::filter
