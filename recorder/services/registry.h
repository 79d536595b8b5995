// What the recorder knows of the traced code, for all processes together: the files, the ids of
// their functions, and the rules for each. Requests are served on many threads, so one lock guards
// it, and the only way to change anything is through that lock:
//
//   Registry::Locked state = registry.lock();
//   state->catalog.name_function(...);
//
// A traced thread is usually waiting for whoever holds it. So never hold it while waiting for a
// process, and unlock it around slow work on one file. Every other lock in this folder, and an
// Image's, may be taken under this one, but not the other way round.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "planner/hook_counts.h"
#include "planner/planner.h"
#include "recorder/services/catalog.h"
#include "recorder/services/python_service.h"
#include "recorder/services/value_service.h"
#include "recorder/setup/config.h"
#include "recorder/system/shared_memory.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

// What a file was in the first process that loaded it.
struct FileRole {
  filter::ModuleRef ref;
  bool is_python = false;
};

class Registry {
 public:
  struct State {
    State(const Registry& registry, planner::Planner& the_planner, planner::ModuleFiles& the_files);

    planner::Planner& planner;
    planner::ModuleFiles& files;
    Catalog catalog;
    ValueService values;
    planner::HookCounts hook_counts;
    PythonService python;
    std::map<const planner::ModuleFile*, FileRole> roles;
    std::set<const planner::ModuleFile*> executables;
    std::map<trace::ModuleId, filter::ModuleRef> module_refs;  // Only for the agent.
    std::map<std::string, trace::ModuleId> pseudo_modules;
  };

  class Locked : public std::unique_lock<std::mutex> {
   public:
    explicit Locked(Registry& registry, auto... how)
        : unique_lock(registry.mutex_, how...), registry_(registry) {}
    State* operator->() const { return &registry_.state_; }
    // Tells the runtime which kinds of filter have matched a function by now.
    void publish_filters() const;

   private:
    Registry& registry_;
  };

  Registry(const Config& the_config, planner::Planner& planner, planner::ModuleFiles& files,
           trace::Writer& the_writer, const Control& the_control);

  Locked lock() { return Locked(*this); }

  // Each of these holds the lock for one step.
  auto with_catalog(const auto& use) { return use(lock()->catalog); }
  // For a function of the kernel, or an event.
  trace::FunctionId add_pseudo_function(const char* module, trace::Function function);
  std::optional<PythonFunction> python_function(std::uint32_t id);

  // Without the lock, use only the members that these classes call thread-safe.
  const planner::Planner& planner() const { return state_.planner; }
  const Catalog& catalog() const { return state_.catalog; }
  const ValueService& values() const { return state_.values; }
  protocol::FilterSettings filter_settings() const { return control.page().filters.load(); }

  const Config& config;
  trace::Writer& writer;
  const Control& control;

 private:
  std::mutex mutex_;
  State state_;
};

}  // namespace mixtrace::recorder
