// Answers the questions of the bridge to CPython: which code is the program's, and which function
// of the trace it is. A function keeps its id in all processes. Not thread-safe.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "planner/hook_counts.h"
#include "planner/planner.h"
#include "protocol/python.h"
#include "recorder/services/catalog.h"
#include "recorder/services/program_code.h"
#include "recorder/services/value_service.h"
#include "recorder/setup/config.h"
#include "recorder/system/connection.h"
#include "recorder/system/shared_memory.h"

namespace mixtrace::recorder {

struct PythonQuestion {
  // Checks it, and finds the files that it names. Throws PeerGone.
  static PythonQuestion receive(const Connection& connection);

  protocol::python::Question numbers;
  std::string name;
  CodeOrigin code;
};

struct PythonFunction {
  std::string name;
  filter::ModuleRef module;  // Its file's name, or "<built-in>".
  std::string file;          // Empty for a built-in.
  std::uint32_t line = 0;

  filter::FunctionRef ref() const { return {.symbol = name, .file = file}; }
};

class PythonService {
 public:
  PythonService(const Config& config, const planner::Planner& planner, Catalog& catalog,
                trace::Writer& writer, const Control& control, ValueService& values,
                planner::HookCounts& hook_counts);

  protocol::python::Answer answer(const PythonQuestion& question, bool is_python_command);

  // After the agent has changed the options.
  void publish_rules();

  // By id.
  const std::map<std::uint32_t, PythonFunction>& functions() const { return functions_; }

 private:
  using Identity = std::tuple<std::string, std::string, std::uint32_t, bool>;

  protocol::python::Policy policy_for(const ProgramCode& program);
  protocol::python::Answer name_function(PythonFunction function, bool is_library);
  trace::ModuleId module_id(const std::string& path);

  const Config& config_;
  const planner::Planner& planner_;
  Catalog& catalog_;
  trace::Writer& writer_;
  const Control& control_;
  ValueService& values_;
  planner::HookCounts& hook_counts_;

  std::vector<ProgramCode> programs_{1};  // The first is that of a process before kStart.
  InstalledCode installed_;
  std::map<std::string, trace::ModuleId> modules_;
  std::map<Identity, protocol::python::Answer> answers_;
  std::map<std::uint32_t, PythonFunction> functions_;
};

// What the trace lacks because of a kTrouble, with the remedy.
std::string describe_trouble(const PythonQuestion& question);

}  // namespace mixtrace::recorder
