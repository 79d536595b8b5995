#include "analysis/toggles.h"

#include <algorithm>
#include <utility>

#include "analysis/parallel_walk.h"

namespace mixtrace::analysis {
namespace {

using protocol::FunctionRule;
using Toggle = std::pair<Nanos, bool>;

struct ToggleCollector : CallVisitor {
  void enter(Call& call, const Call& /*caller*/) {
    const FunctionRule& rule = scope->filters()[index_of(call.function)].rule;
    if (call.selected && call.origin == Origin::kCalled &&
        (rule.has(FunctionRule::kTraceOn) || rule.has(FunctionRule::kTraceOff))) {
      toggles.emplace_back(call.entered, rule.has(FunctionRule::kTraceOn));
    }
  }

  const Scope* scope;
  std::vector<Toggle> toggles;
};

}  // namespace

std::vector<Nanos> find_toggles(const Scope& scope, bool starts_on) {
  std::vector<Toggle> all;
  for (const ToggleCollector& collector :
       walk_in_parallel(scope, usable_cpus(), [&] { return ToggleCollector{.scope = &scope}; })) {
    all.insert(all.end(), collector.toggles.begin(), collector.toggles.end());
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Toggle& a, const Toggle& b) { return a.first < b.first; });
  std::vector<Nanos> changes;
  bool on = starts_on;
  for (const auto& [time, turns_on] : all) {
    if (std::exchange(on, turns_on) != turns_on) changes.push_back(time);
  }
  return changes;
}

}  // namespace mixtrace::analysis
