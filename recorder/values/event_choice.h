// Applies -E and -W to modules.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "filter/matcher.h"
#include "planner/loaded_module.h"
#include "recorder/values/value_config.h"

namespace mixtrace::recorder {

class EventChoice {
 public:
  // Warns of what cannot be recorded. Throws Error for a watch point that cannot be understood.
  EventChoice(const ValueConfig& config, const filter::Config& filters);

  bool has_probes() const { return !probes_.empty(); }
  bool watches_cpu() const { return watches_cpu_; }
  std::size_t variable_count() const { return variables_.size(); }
  bool watches() const { return watches_cpu_ || !variables_.empty(); }

  // After the module's functions and probes have been chosen, and before pruning.
  void choose(LoadedModule& module, const ModuleList& all) const;

  // A warning for each item that has found nothing.
  std::vector<std::string> unmatched() const;

 private:
  struct ProbePattern {
    ProbePattern(std::string_view item, const filter::Config& filters);

    std::string text;
    filter::Pattern provider, name;
    mutable filter::SharedFlag matched;
  };
  struct Variable {
    std::string name;
    mutable filter::SharedFlag found, too_large;
  };

  void add_event(std::string_view item, const filter::Config& filters);
  void add_watch(std::string_view item);
  void choose_traps(LoadedModule& module) const;
  void bind_variables(LoadedModule& module) const;

  std::deque<ProbePattern> probes_;
  std::deque<Variable> variables_;
  bool watches_cpu_ = false;
};

}  // namespace mixtrace::recorder
