#include "views/script/script.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "analysis/process_addresses.h"
#include "analysis/timeline.h"
#include "analysis/value_text.h"
#include "compat/write/uftrace_encoding.h"
#include "trace/text_fields.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"
#include "views/common/steps.h"

namespace mixtrace::views {
namespace {

using analysis::Step;
using trace::ValueFormat;

std::string read_script(const std::string& path) {
  if (!path.ends_with(".py") && !path.ends_with(".lua")) {
    throw ScriptError("cannot run " + path, "its name does not tell its language",
                      "end it in .py or .lua");
  }
  std::optional<std::string> source = read_file(path);
  if (!source) throw ScriptError("cannot read " + path, errno_text(errno), "check the value of -S");
  return std::move(*source);
}

std::unique_ptr<Interpreter> load_script(const std::string& path) {
  return (path.ends_with(".py") ? load_python : load_lua)(path, read_script(path));
}

ScriptValue script_value(const trace::Value& value, const trace::Function& function) {
  switch (value.format) {
    case ValueFormat::kString:
    case ValueFormat::kStdString:
      return std::string(value.bytes == "\xff\xff\xff\xff" ? "NULL" : value.bytes);
    case ValueFormat::kChar:
      return std::string(value.bytes.substr(0, value.as_unsigned() % 256 != 0 ? 1 : 0));
    case ValueFormat::kFloat:
      return static_cast<double>(value.as_float());
    case ValueFormat::kStruct:
      return fmt::format("struct: {}{{}}", value.name);
    default:
      break;
  }
  if (!value.is_integer()) {
    std::string text;
    analysis::append_value_text(text, value, symbols::DemangleStyle::kSimple);
    return text;
  }
  const bool is_python = function.kind == trace::FunctionKind::kPython ||
                         function.kind == trace::FunctionKind::kPythonLibrary;
  if (value.bytes.size() == sizeof(Word) && !is_python) return Word{value.as_unsigned()};
  return value.as_signed();
}

}  // namespace

RuntimeLibrary::RuntimeLibrary(const char* variable, const std::vector<std::string>& names,
                               const char* package) {
  const char* chosen = std::getenv(variable);
  std::string first_error;
  for (const std::string& name : chosen != nullptr && *chosen != '\0'
                                     ? std::vector<std::string>{chosen}
                                     : std::vector<std::string>(names)) {
    handle_ = ::dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL);
    name_ = name;
    if (handle_ != nullptr) return;
    if (first_error.empty()) first_error = ::dlerror();
  }
  log::warn(first_error);  // Callers of uftrace look for this prefix.
  throw ScriptError(
      "cannot run the script", "its interpreter does not load",
      fmt::format("install the package {}, or name the library in {}", package, variable));
}

void* RuntimeLibrary::symbol(const char* name) const {
  if (void* found = ::dlsym(handle_, name)) return found;
  log::warn(fmt::format("{} has no symbol {}", name_, name));
  throw ScriptError("cannot run the script", name_ + " is not a usable interpreter");
}

std::string script_option_line(const std::string& path) {
  const std::string source = read_script(path);
  std::string_view text = source;
  trace::take_prefix(text, "\xef\xbb\xbf");
  const auto skip_blanks = [](std::string_view& line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  };
  while (!text.empty()) {
    std::string_view line = trace::take_until(text, '\n');
    skip_blanks(line);
    if (!trace::take_prefix(line, path.ends_with(".py") ? "#" : "--")) continue;
    skip_blanks(line);
    if (trace::take_prefix(line, "uftrace-option:")) return std::string(line);
  }
  return {};
}

Script::Script(const ScriptConfig& config, symbols::DemangleStyle style)
    : config_(config), style_(style), interpreter_(load_script(config.path)) {
  for (const std::string& pattern : interpreter_->patterns()) {
    patterns_.emplace_back(pattern, config.selection.language, style);
  }
}

void Script::begin() {
  if (interpreter_->defines(Callback::kBegin))
    note(Callback::kBegin, interpreter_->begin(config_.begin));
  for (std::size_t i = 0; i < defined_.size(); i++) {
    defined_[i] = interpreter_->defines(static_cast<Callback>(i));
  }
}

const Script::Name& Script::name_of(trace::FunctionId id, const trace::Function& function) {
  if (trace::index_of(id) >= names_.size()) names_.resize(trace::index_of(id) + 1);
  std::optional<Name>& name = names_[trace::index_of(id)];
  if (name) return *name;
  filter::DisplayedName displayed(function.symbol, style_);
  const bool is_wanted = patterns_.empty() ||
                         std::any_of(patterns_.begin(), patterns_.end(), [&](const auto& pattern) {
                           return pattern.matches(displayed);
                         });
  return name.emplace(Name{displayed.get(), is_wanted});
}

void Script::call(Callback callback, trace::FunctionId id, const trace::Function& function,
                  CallContext& context, std::string_view payload) {
  if (!takes(callback)) return;
  const Name& name = name_of(id, function);
  if (!name.is_wanted) return;
  context.name = name.text;
  if (config_.arguments && !payload.empty()) {
    for (const trace::Value& value : trace::values_of(payload)) {
      context.values.push_back(script_value(value, function));
    }
  }
  note(callback, interpreter_->call(callback, context));
}

void Script::event(CallContext& context, std::string text) {
  if (!takes(Callback::kEvent)) return;
  if (!text.empty()) context.values.emplace_back(std::move(text));
  note(Callback::kEvent, interpreter_->call(Callback::kEvent, context));
}

void Script::note(Callback callback, const CallbackResult& result) {
  exit_status_ = result.exit_status;
  const auto index = static_cast<std::size_t>(callback);
  if (result.error.empty() || failures_[index]++ > 0) return;
  flush_output();
  log::error(
      fmt::format("{} of {} has failed:\n{}", kCallbackNames[index], config_.path, result.error));
}

int Script::end() {
  if (takes(Callback::kEnd)) note(Callback::kEnd, interpreter_->end());
  flush_output();
  bool has_failed = false;
  for (std::size_t i = 0; i < failures_.size(); i++) {
    has_failed |= failures_[i] > 0;
    if (failures_[i] > 1) {
      log::warn(fmt::format("{} has failed {}", kCallbackNames[i], count_of(failures_[i], "time")));
    }
  }
  return exit_status_.value_or(0) != 0 ? exit_status_.value_or(0) : has_failed ? 1 : 0;
}

int run_script(const trace::Reader& reader, const ScriptConfig& config) {
  const analysis::Scope scope(reader, config.selection);
  Script script(config, scope.demangle());
  analysis::ProcessAddresses addresses(scope.metadata());
  Shown shown;
  const auto feed = [&](const Step& step) {
    const trace::Function& function = scope.function(step.function);
    const trace::Stream& stream = scope.stream(step.stream);
    const bool is_entry = step.kind == Step::kEntry;
    CallContext context{.tid = stream.tid, .timestamp = step.time, .address = function.address};
    if (step.kind == Step::kMarker) {
      context.name = function.symbol;
      script.event(context, analysis::event_text(function, step.payload,
                                                 analysis::EventStyle::kPlain, scope.demangle()));
    } else if (function.kind == trace::FunctionKind::kOffCpu) {
      context.address = compat::switch_event(function, is_entry);
      context.name = compat::perf_event_name(context.address);
      script.event(context, {});
    } else {
      context.depth = step.depth;
      context.duration = step.duration;
      context.is_start_estimated = step.is_start_estimated;
      context.address = addresses.of(step.function, stream.session, step.time);
      script.call(is_entry ? Callback::kEntry : Callback::kExit, step.function, function, context,
                  step.payload);
    }
  };

  script.begin();
  analysis::Timeline timeline(scope);
  for (std::span<const Step> steps; !script.has_stopped() && !(steps = timeline.next()).empty();) {
    for (const Step& step : steps) {
      count_estimates(step, shown);
      if (step.kind != Step::kLost && was_recorded(step)) feed(step);
    }
  }
  const int status = script.end();
  Output nothing(-1, {});
  finish_view(scope, shown, nothing);
  return status;
}

}  // namespace mixtrace::views
