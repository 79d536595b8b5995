// Answers the runtime's questions about modules and addresses. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "planner/hook_counts.h"
#include "planner/planner.h"
#include "protocol/code_info.h"
#include "protocol/messages.h"
#include "recorder/process/module_history.h"
#include "recorder/services/agent.h"
#include "recorder/services/catalog.h"
#include "recorder/services/code_describer.h"
#include "recorder/services/python_service.h"
#include "recorder/services/value_service.h"
#include "recorder/setup/config.h"
#include "recorder/system/connection.h"
#include "recorder/system/shared_memory.h"
#include "trace/mpi/origin.h"
#include "trace/writer.h"

namespace mixtrace::recorder {

// The code of one process.
struct Image {
  trace::SessionId session{};
  std::uint64_t runtime_begin = 0, runtime_end = 0;
  // Guarded by the ModuleService.
  planner::ModuleList modules;
  ModuleHistory history;

  // Null if there is none.
  const planner::LoadedModule* module_holding(std::uint64_t address) const {
    for (const std::shared_ptr<planner::LoadedModule>& module : modules) {
      if (module->contains(address)) return module.get();
    }
    return nullptr;
  }
};

// Where an address lies, for people.
struct CodePlace {
  std::string function;  // Demangled.
  std::string source;    // FILE:LINE, if known.
  std::string module;
  bool is_python = false, is_library_call = false, is_in_executable = false;
};

class ModuleService {
 public:
  ModuleService(const Config& config, planner::Planner& planner, planner::ModuleFiles& files,
                trace::Writer& writer, const Control& control);

  void serve_modules(const Connection& connection, Image& image, trace::Nanos now);
  void serve_name(const Connection& connection, const Image& image);
  void serve_python(const Connection& connection, const Image& image);
  // In tracking/code_service.cpp.
  void serve_code(const Connection& connection, const Image& image, int pid);

  // For the agent. Throws Error, and then changes nothing.
  void change_filters(const FilterChange& change);

  // One of the kernel's, or an event.
  trace::FunctionId add_pseudo_function(const char* module, trace::Function function);

  Image copy_of(const Image& image);
  void forget_modules(Image& image);

  // A native function's source takes DWARF to be read.
  CodePlace describe_function(trace::FunctionId function, bool with_source = true);
  // For a return address, pass the one before it.
  CodePlace describe_address(const Image& image, std::uint64_t address);
  // Where an address in an arena would be, were the function not hooked. Nothing for other
  // addresses.
  std::optional<std::uint64_t> original_address(const Image& image, std::uint64_t address);

  // Whether slow calls could be missing where time passes in this function. With samples it is one
  // that could not be hooked, and without them the caller of one.
  bool may_hide_calls(trace::FunctionId function);
  const std::atomic<bool>& has_hiding_places() const { return has_hiding_places_; }
  // Much time has passed in it: in `callee`, or else in itself. If that may hide calls, the trace
  // says so.
  void note_slow_call(trace::FunctionId function, trace::FunctionId callee = {});

  // For naming samples; in sampling/naming_service.cpp.
  struct Role {  // Of a file, in the first process that loaded it.
    filter::ModuleRef ref;
    bool is_python = false;
  };
  Role role_of(const planner::ModuleFile& file);
  ModuleLayout layout_at(const Image& image, trace::Nanos time);
  std::optional<PythonFunction> python_function(std::uint32_t id);
  // A copy of the rules, since a match there must not change what the runtime records.
  std::shared_ptr<const filter::RuleSet> rules_for_samples();
  protocol::FilterSettings filter_settings() const { return control_.page().filters.load(); }
  // The traced program may be waiting meanwhile, so `use` must be quick.
  auto with_catalog(const auto& use) {
    const std::lock_guard lock(mutex_);
    return use(catalog_);
  }

  const planner::Planner& planner() const { return planner_; }
  const Catalog& catalog() const { return catalog_; }
  const ValueService& values() const { return values_; }
  planner::HookCounts hook_counts();
  // What could not be hooked as asked, with the remedy.
  std::vector<std::string> problems();

 private:
  struct Announced {
    protocol::ModuleEntry entry;
    std::string name;
  };

  using NewModules = std::map<std::size_t, std::shared_ptr<planner::LoadedModule>>;  // By position.

  NewModules update_image(Image& image, std::size_t settled,
                          const std::vector<Announced>& announced, int pid, trace::Nanos now);
  std::shared_ptr<planner::LoadedModule> load(const Announced& announced, bool is_executable,
                                              const Image& image, int pid);
  CodeDescription describe_code(const protocol::CodeQuestion& question, const Image& image,
                                int pid);
  // In mpi_pointer_calls.cpp. 0 if the stand-in is to open no call.
  std::uint32_t name_mpi_call(protocol::MpiOrigin origin, const Image& image);
  // The first `settled` modules are all that it had before, unless that is 0.
  void note_layout(Image& image, std::size_t settled, trace::Nanos now);
  void publish_properties(const planner::LoadedModule& module) const;
  void review(planner::LoadedModule& module);
  void review_hiding_places(const planner::LoadedModule& module,
                            const std::vector<std::size_t>& functions);
  void send_plan(const Connection& connection, const Image& image, planner::LoadedModule& module,
                 std::uint32_t position, int asking_tid);
  void add_problem(const std::string& text);
  CodePlace describe(planner::ModuleFile& file, std::string_view symbol,
                     const std::optional<symbols::SourceLine>& source) const;

  const Config& config_;
  planner::Planner& planner_;
  trace::Writer& writer_;
  const Control& control_;

  // Changing an Image takes both, so that a process which forks need not wait for any planning.
  std::mutex mutex_, images_mutex_;
  planner::ModuleFiles& files_;
  Catalog catalog_;
  CodeDescriber describer_{catalog_, config_.filters.demangle};
  ValueService values_;
  std::set<const planner::ModuleFile*> reviewed_, executables_;
  filter::Config filters_;  // As the agent has left them.
  std::map<trace::ModuleId, filter::ModuleRef> module_refs_;
  std::map<const planner::ModuleFile*, Role> roles_;
  std::shared_ptr<const filter::RuleSet> sample_rules_;
  std::map<std::string, trace::ModuleId> pseudo_modules_;
  // With their warnings, by the arguments of note_slow_call().
  std::map<std::pair<trace::FunctionId, trace::FunctionId>, std::function<std::string()>>
      hiding_places_;
  std::atomic<bool> has_hiding_places_{false};
  std::size_t hidden_calls_ = 0;
  planner::HookCounts hook_counts_;
  std::vector<std::string> problems_;
  PythonService python_{config_, planner_, catalog_, writer_, control_, values_, hook_counts_};
};

}  // namespace mixtrace::recorder
