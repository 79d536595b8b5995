// A function that could not be hooked is a *hiding place* if a slow call of it would be missing
// from the trace. Most never are slow, and a warning for each would bury the one that matters. So
// the warnings wait here until a sample, or a long stretch in a hooked caller, shows that time has
// really passed there. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "recorder/services/problem_log.h"
#include "recorder/services/registry.h"

namespace mixtrace::recorder {

class HidingPlaces {
 public:
  HidingPlaces(const Registry& registry, ProblemLog& problems)
      : registry_(registry), problems_(problems) {}

  // `functions` are indices into the module's.
  void add(const Registry::Locked& state, const planner::LoadedModule& module,
           const std::vector<std::size_t>& functions);
  const std::atomic<bool>& any() const { return any_; }

  // Whether slow calls could be missing where time passes in this function. With samples it is one
  // that could not be hooked, and without them the caller of one.
  bool may_hide_calls(trace::FunctionId function);
  // Much time has passed in it: in `callee`, or else in itself. If that may hide calls, the trace
  // says so.
  void note_slow_call(trace::FunctionId function, trace::FunctionId callee = {});

 private:
  const Registry& registry_;
  ProblemLog& problems_;
  std::atomic<bool> any_{false};

  std::mutex mutex_;
  // By the arguments of note_slow_call().
  std::map<std::pair<trace::FunctionId, trace::FunctionId>, std::function<std::string()>> warnings_;
  std::size_t hidden_calls_ = 0;
};

}  // namespace mixtrace::recorder
