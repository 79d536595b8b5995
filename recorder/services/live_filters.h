// The filters as the agent has left them. A change matches every known function anew, and stores
// the results in the table that the runtime reads, so no code is patched. Thread-safe.
#pragma once

#include <memory>
#include <mutex>

#include "compat/wire/agent.h"
#include "recorder/services/registry.h"

namespace mixtrace::recorder {

class LiveFilters {
 public:
  explicit LiveFilters(Registry& registry)
      : registry_(registry), filters_(registry.config.filters) {}

  // For one thread only. Throws Error, and then changes nothing.
  void apply(const compat::FilterChange& change);

  // A copy of the planner's rules, since a match in those would change what the runtime records.
  std::shared_ptr<const filter::RuleSet> rules_for_samples();

 private:
  Registry& registry_;
  std::mutex mutex_;
  filter::Config filters_;
  std::shared_ptr<const filter::RuleSet> sample_rules_;  // Made on demand.
};

}  // namespace mixtrace::recorder
