// Decides what to hook in newly loaded modules. It reads files and never touches a process, so
// `doctor` and the unit tests get the same answers as `record`.
//
//   ELF file --> facts --> choices --> plan
//                what the  what is to  the stubs and patches, as bytes
//                code does be hooked   that the runtime copies
//                (files/)  (this file) (module_plan.h)
//
// choose() fills in each new LoadedModule in passes. A later pass may rely on an earlier one:
//
//   functions      which ones -P, -U or the compiler's instrumentation ask for
//   intercepts     what the runtime must see in any case, such as longjmp (intercepts.h)
//   probes         their stand-ins (probe_plan.h), and those of the Python bridge
//   library calls  branches through import slots, unless the callee has a hook of its own
//   returns        of the functions that a hook cannot call (return_intercepts.h)
//   events         -E and -W (event_choice.h)
//   pruning        under -t, takes out the hooks that cannot matter (pruning.h)
//   system calls   under -t, times the places where a thread may block
#pragma once

#include <atomic>
#include <span>

#include "filter/rule_set.h"
#include "planner/event_choice.h"
#include "planner/loaded_module.h"
#include "planner/options.h"
#include "planner/tick_choice.h"
#include "planner/values/value_rules.h"

namespace mixtrace::planner {

class Planner {
 public:
  // Throws Error for a pattern that cannot be understood.
  Planner(const Options& options, const Surroundings& surroundings);

  // Does the part of choose() that takes longest: it concerns this module alone, so any number of
  // threads may do it at once.
  void choose_functions(LoadedModule& module) const;
  // `fresh` are those of `all` that have not been through here.
  void choose(const ModuleList& all, std::span<LoadedModule* const> fresh) const;

  // For an address that compiled-in calls report; `function` may be null. Nothing if -U or -Z
  // excludes it.
  std::optional<protocol::FunctionRule> rule_for_reported(
      const LoadedModule& module, std::string_view symbol,
      const symbols::FunctionSymbol* function) const;
  // Likewise, for a probe's own call (see ProbePlan) that is made through a pointer.
  std::optional<protocol::FunctionRule> rule_for_pointer_call(const LoadedModule& caller,
                                                              std::string_view symbol) const;

  // Nothing if -U excludes it.
  std::optional<protocol::FunctionRule> rule_for_python(const filter::ModuleRef& module,
                                                        const filter::FunctionRef& function) const;
  // They are matched only as they run, so from now on no -F, -C or -L counts as unmatched.
  void expect_python_functions() const { expects_python_ = true; }

  // Whether no filter applies to any function.
  bool keeps_all_calls() const { return usual_hook_ == protocol::Hook::kKeepAll; }
  // Whether a function with this rule needs no filter but -t.
  bool has_fast_hook(const protocol::FunctionRule& rule) const;
  // Whether a function that cannot last this many nanoseconds needs no hook.
  bool prunes_below(std::uint64_t duration) const;

  const filter::RuleSet& rules() const { return *rules_; }
  const TickChoice& ticks() const { return ticks_; }
  const ValueRules& values() const { return values_; }
  const EventChoice& events() const { return events_; }
  // For the agent. No other call may be under way. Throws Error, and then changes nothing.
  void replace_rules(const filter::Config& filters);

  bool needs_function_table() const;
  bool needs_source_files() const { return rules_->needs_source_files(); }
  // Whether an entry must wait until its call has been judged.
  bool holds_entries() const;
  // By what has matched so far.
  protocol::FilterSettings filter_settings() const;
  // A warning for each pattern that has matched nothing.
  std::vector<std::string> unmatched_patterns() const;

 private:
  bool needs_each_call() const;
  Choice choose_function(LoadedModule& module, std::size_t index, bool is_profiled,
                         bool is_reported) const;
  void choose_library_calls(const ModuleList& all, std::span<LoadedModule* const> fresh) const;
  // The own calls of `probes` are traced even where no other library calls are.
  void choose_library_calls(LoadedModule& module, const ModuleList& all,
                            std::span<const ProbePlan* const> probes) const;
  bool wants_library_calls(const LoadedModule& module, const ModuleList& all) const;
  void set_hook(Choice& choice) const;
  protocol::FunctionRule rule_for(const LoadedModule& module, std::string_view name,
                                  const symbols::FunctionSymbol* symbol) const;
  bool is_always_too_small(const protocol::FunctionRule& rule) const;
  void match_untraced_symbols(std::span<LoadedModule* const> fresh) const;

  const Options& options_;
  std::unique_ptr<filter::RuleSet> rules_;
  // The same again, for symbols that are not traced: a -F that names only those shows nothing.
  std::unique_ptr<filter::RuleSet> rules_of_untraced_;
  filter::PatchSet patches_;
  ValueRules values_;
  EventChoice events_;
  protocol::Hook usual_hook_;
  bool is_python_script_;
  bool times_system_calls_;
  TickChoice ticks_;
  mutable std::atomic<bool> expects_python_{false};
};

// Whether the compiler has put calls into the file that make it traceable without -P.
bool is_instrumented(const symbols::ElfFile& file);

// The module with this path, named as the loader names it. Throws Error.
std::shared_ptr<LoadedModule> describe_module(ModuleFiles& files, const std::string& path,
                                              std::string_view loaded_as, bool is_executable);

}  // namespace mixtrace::planner
