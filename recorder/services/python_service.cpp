#include "recorder/services/python_service.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "planner/probe_plan.h"
#include "symbols/lambda_names.h"
#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

namespace fs = std::filesystem;
using protocol::python::Answer;
using protocol::python::Policy;
using protocol::python::Topic;
using protocol::python::Trouble;

constexpr char kBuiltinModule[] = "<built-in>";
// Of our own package. Its calls would only clutter the trace, and end each region's call path.
constexpr std::string_view kAnnotationModule = "mixtrace._annotations";

std::string receive_text(const Connection& connection, std::uint32_t size) {
  if (size > protocol::python::kLongestText) throw PeerGone();
  std::string text(size, '\0');
  connection.receive_bytes(text.data(), size);
  return text;
}

bool is_path(const std::string& name) { return !name.empty() && !name.starts_with('<'); }

std::string absolute_path_in(int pid, const std::string& name) {
  if (!is_path(name)) return name;
  std::error_code error;
  fs::path path = name;
  if (path.is_relative()) path = fs::read_symlink(fmt::format("/proc/{}/cwd", pid), error) / path;
  return path.lexically_normal();
}

}  // namespace

PythonQuestion PythonQuestion::receive(const Connection& connection) {
  PythonQuestion question{.numbers = connection.receive<protocol::python::Question>()};
  question.name = receive_text(connection, question.numbers.name_size);
  question.code.module = receive_text(connection, question.numbers.module_size);
  question.code.file =
      absolute_path_in(connection.pid(), receive_text(connection, question.numbers.file_size));
  question.code.module_file = absolute_path_in(
      connection.pid(), receive_text(connection, question.numbers.module_file_size));
  return question;
}

PythonService::PythonService(const Config& config, const planner::Planner& planner,
                             Catalog& catalog, trace::Writer& writer, const Control& control,
                             ValueService& values, planner::HookCounts& hook_counts)
    : config_(config),
      planner_(planner),
      catalog_(catalog),
      writer_(writer),
      control_(control),
      values_(values),
      hook_counts_(hook_counts) {}

Policy PythonService::policy_for(const ProgramCode& program) {
  using Calls = protocol::python::LibraryCalls;
  auto known = std::find(programs_.begin(), programs_.end(), program);
  if (known == programs_.end()) known = programs_.insert(known, program);
  return {.program = static_cast<std::uint32_t>(known - programs_.begin()),
          .library_calls = config_.library_calls == planner::LibraryCalls::kNone ? Calls::kNone
                           : config_.library_calls == planner::LibraryCalls::kNested
                               ? Calls::kAll
                               : Calls::kByProgram,
          .is_embedded = program.is_embedded,
          .prunes = config_.prune};
}

trace::ModuleId PythonService::module_id(const std::string& path) {
  const auto [entry, is_new] = modules_.try_emplace(path);
  if (is_new) entry->second = writer_.add_module({.path = path});
  return entry->second;
}

Answer PythonService::name_function(PythonFunction function, bool is_library) {
  function.name = symbols::python_symbol(std::move(function.name), function.line);
  const auto [entry, is_new] =
      answers_.try_emplace({function.name, function.file, function.line, is_library});
  Answer& answer = entry->second;
  if (!is_new) return answer;
  answer.is_library = is_library;
  answer.is_importer = is_importer(function.name);

  const std::string module_path = function.file.empty() ? kBuiltinModule : function.file;
  function.module.names = {std::string(file_name(module_path))};
  const std::optional<protocol::FunctionRule> rule =
      planner_.rule_for_python(function.module, function.ref());
  if (!rule) return answer;
  if (function.file.empty() && is_bounded_builtin(function.name) && !rule->is_named() &&
      planner_.prunes_below(kLongestBoundedBuiltin)) {
    hook_counts_.pruned_library_calls++;
    return answer;
  }
  const auto needs_source = [&](const planner::ProbePlan* probe) {
    return probe->needs_python_sources && probe->track && config_.tracks.has(*probe->track);
  };
  const bool with_source = config_.source_lines || planner_.needs_source_files() ||
                           std::ranges::any_of(config_.probes, needs_source);
  answer.function = catalog_.add_without_code(
      {.symbol = function.name,
       .module = module_id(module_path),
       .kind = is_library ? trace::FunctionKind::kPythonLibrary : trace::FunctionKind::kPython,
       .address = functions_.size() + 1,
       .file = with_source ? function.file : "",
       .line = with_source ? function.line : 0});
  const bool has_values =
      values_.prepare_python_function(function.module, answer.function, function.ref());
  answer.is_plain = planner_.has_fast_hook(*rule) && !has_values;
  control_.set_rule(answer.function, *rule);
  (is_library ? hook_counts_.library_calls : hook_counts_.hooked)++;
  functions_[answer.function] = std::move(function);
  return answer;
}

void PythonService::publish_rules() {
  for (const auto& [id, function] : functions_) {
    control_.set_rule(id, planner_.rules().match(function.module, function.ref()));
    values_.prepare_python_function(function.module, id, function.ref());
  }
}

Answer PythonService::answer(const PythonQuestion& question, bool is_python_command) {
  if (question.numbers.program >= programs_.size()) throw PeerGone();
  const CodeOrigin& code = question.code;
  const ProgramCode& program = programs_[question.numbers.program];
  switch (question.numbers.topic) {
    case Topic::kStart:
      return {policy_for({.standard_library = fs::path(code.file).parent_path().parent_path(),
                          .is_embedded = !is_python_command})};
    case Topic::kRunFile:
      return {policy_for({.standard_library = program.standard_library,
                          .script_directory = fs::path(without_links(code.file)).parent_path()})};
    case Topic::kRunModule:
      return {policy_for({.standard_library = program.standard_library,
                          .package = code.module.substr(0, code.module.find('.'))})};
    case Topic::kPlace:
      return {.is_library =
                  code.module == kAnnotationModule || !program.contains(code, installed_)};
    case Topic::kFunction:
      if (code.module == kAnnotationModule) return {.is_library = true};
      return name_function({.name = python_function_name(code.module, question.name),
                            .file = code.file.empty() ? "<unknown>" : code.file,
                            .line = question.numbers.line},
                           !program.contains(code, installed_));
    case Topic::kClass:
      // Such as deque or Decimal. Programs make too many of them, and too quickly, to record each.
      if (code.module_file.empty() ||
          is_in_standard_library(code.module_file, program.standard_library)) {
        return {.is_library = true};
      }
      [[fallthrough]];
    case Topic::kBuiltin:
      return name_function({.name = python_function_name(code.module, question.name)},
                           /*is_library=*/true);
    default:
      return {};
  }
}

std::string describe_trouble(const PythonQuestion& question) {
  const std::string python = "Python " + question.name.substr(0, question.name.find(' '));
  switch (static_cast<Trouble>(question.numbers.line)) {
    case Trouble::kUnknownVersion:
      return python + " is not traced, only native code: use a version from 3.8 to 3.14";
    case Trouble::kNoToolId:
      return python + " is not traced: other tools hold the ids 3 and 4 of sys.monitoring";
    case Trouble::kSubinterpreter:
      return "Python calls in subinterpreters are not traced; only those of the main one are";
    case Trouble::kOtherProfiler:
      return "calls of Python's built-ins went unrecorded while the program ran a profiler of its "
             "own, as there is one hook for both; Python 3.12 and later have room for both";
    case Trouble::kDeepRecursion:
      return "Python calls went unrecorded in all threads while one was near the end of its C "
             "stack, which tracing makes Python 3.11 use; raise `ulimit -s` or "
             "threading.stack_size";
    default:
      return python +
             " is not traced, only native code: it is not built as usual; use a release build";
  }
}

}  // namespace mixtrace::recorder
