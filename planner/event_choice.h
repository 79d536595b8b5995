// Applies -E and -W to modules.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "filter/matcher.h"
#include "planner/loaded_module.h"
#include "planner/values/value_config.h"

namespace mixtrace::planner {

// The SDT probes of the C and C++ libraries fire at every exception or lock, so only a provider's
// exact name enables them.
bool has_busy_sdt_probes(const LoadedModule& module);

class EventChoice {
 public:
  // Warns of what cannot be recorded. Throws Error for a watch point that cannot be understood.
  EventChoice(const ValueConfig& config, const filter::Config& filters);

  bool has_sdt_probes() const { return !sdt_patterns_.empty(); }
  bool watches_cpu() const { return watches_cpu_; }
  std::size_t variable_count() const { return variables_.size(); }
  bool watches() const { return watches_cpu_ || !variables_.empty(); }

  // After the module's functions and intercepts have been chosen, and before pruning.
  void choose(LoadedModule& module, const ModuleList& all) const;

  // A warning for each item that has found nothing.
  std::vector<std::string> unmatched() const;

 private:
  struct SdtPattern {
    SdtPattern(std::string_view item, const filter::Config& filters);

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

  std::deque<SdtPattern> sdt_patterns_;
  std::deque<Variable> variables_;
  bool watches_cpu_ = false;
};

}  // namespace mixtrace::planner
