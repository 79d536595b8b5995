#include "analysis/line_profile.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

class LineCounter : public CallVisitor {
 public:
  explicit LineCounter(const trace::SampleTables& tables) : tables_(tables) {}

  bool needs_samples() const { return true; }

  void sample(const SampledStack& stack) {
    if (!stack.is_shown) return;
    const trace::Sample& taken = stack.sample;
    const trace::SampledLine& line = tables_.lines[index_of(taken.line)];
    const bool has_source = line.file != trace::SourceFileId{};
    const FunctionId innermost = tables_.stacks[index_of(taken.stack)].function;
    const FunctionId shown = (stack.frames.empty() ? stack.host : stack.frames.back()).function;
    const FunctionId function = has_source ? line.function : shown;
    const std::uint64_t key = std::uint64_t{index_of(function)} << 32 | index_of(taken.line);
    times_.try_emplace(key, LineTime{function, line.file, has_source ? line.line : 0})
        .first->second.add({.self = taken.cpu,
                            .in_callees = has_source && innermost != function ? taken.cpu : 0,
                            .system = taken.system,
                            .samples = 1});
  }

  const std::unordered_map<std::uint64_t, LineTime>& times() const { return times_; }

 private:
  const trace::SampleTables& tables_;
  std::unordered_map<std::uint64_t, LineTime> times_;  // By function and line id.
};

}  // namespace

void LineTime::add(const LineTime& other) {
  self += other.self;
  in_callees += other.in_callees;
  system += other.system;
  samples += other.samples;
}

LineProfile profile_lines(const Scope& scope, FunctionNames& names, unsigned workers) {
  if (!scope.has_samples()) return {};
  const trace::SampleTables& tables = scope.metadata().samples;
  // Ordered by texts and not by ids, so that equally hot lines come in the same order in any job.
  using Place = std::tuple<std::string_view, std::uint32_t, std::string_view>;
  std::map<Place, LineTime> merged;
  for (const LineCounter& counter :
       walk_in_parallel(scope, workers, [&] { return LineCounter(tables); })) {
    for (const auto& [key, time] : counter.times()) {
      const Place place{tables.files[index_of(time.file)].path, time.line, names.of(time.function)};
      LineTime& sum =
          merged.try_emplace(place, LineTime{time.function, time.file, time.line}).first->second;
      sum.function = std::min(sum.function, time.function);
      sum.file = std::min(sum.file, time.file);
      sum.add(time);
    }
  }
  LineProfile profile;
  for (const auto& [place, time] : merged) {
    profile.lines.push_back(time);
    profile.sum.add(time);
  }
  std::ranges::stable_sort(profile.lines, std::greater(), &LineTime::self);
  return profile;
}

}  // namespace mixtrace::analysis
