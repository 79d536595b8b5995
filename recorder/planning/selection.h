// Decides what to hook in newly loaded modules. `record` and `doctor` both go by this.
#pragma once

#include <span>

#include "filter/selection.h"
#include "recorder/planning/loaded_module.h"
#include "recorder/record.h"

namespace mixtrace::recorder {

class Selector {
 public:
  // Throws Error for a pattern that cannot be understood.
  Selector(const Config& config, bool use_cycle_counter);

  // `fresh` are those of `all` that have not been through here.
  void select(const ModuleList& all, std::span<LoadedModule* const> fresh) const;

  // For an address that compiled-in calls report. Nothing if -U excludes it.
  std::optional<protocol::FunctionRule> rule_for_reported(const LoadedModule& module,
                                                          std::string_view symbol) const;

  bool needs_function_table() const { return !rules_.empty(); }
  bool has_selection() const { return rules_.has_selection(); }
  // A warning for each pattern that has matched nothing.
  std::vector<std::string> unmatched_patterns() const;

 private:
  void choose_functions(LoadedModule& module) const;
  Choice choose_function(LoadedModule& module, std::size_t index, bool is_profiled,
                         bool is_reported) const;
  void choose_library_calls(LoadedModule& module, const ModuleList& all) const;
  void set_hook(Choice& choice) const;

  const Config& config_;
  filter::RuleSet rules_;
  filter::PatchSet patches_;
  protocol::Hook usual_hook_;
};

// Whether -D cuts calls off before --max-stack does, which counts what it drops and warns of it.
bool limits_depth(const Config& config);

// Whether the compiler has put calls into the file that make it traceable without -P.
bool is_instrumented(const symbols::ElfFile& file);

// The module with this path, named as the loader names it. Throws Error.
std::shared_ptr<LoadedModule> describe_module(ModuleFiles& files, const std::string& path,
                                              std::string_view loaded_as, bool is_executable);

}  // namespace mixtrace::recorder
