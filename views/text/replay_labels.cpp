#include "views/text/replay_labels.h"

#include "utils/text.h"
#include "views/text/format.h"

namespace mixtrace::views {

ReplayLabels::ReplayLabels(const analysis::Scope& scope, const ReplayConfig& config, bool colour)
    : scope_(scope),
      config_(config),
      colour_(colour),
      names_(scope.metadata(), scope.demangle()),
      labels_(scope.metadata().functions.size()) {}

std::string ReplayLabels::comment(const std::string& text) const {
  if (!config_.comments || text.empty()) return {};
  return coloured(" /* " + text + " */", kGray, colour_);
}

std::string ReplayLabels::event(const std::string& text) const {
  return coloured("/* " + text + " */", kGreen, colour_);
}

std::unique_ptr<ReplayLabels::Labels> ReplayLabels::make(trace::FunctionId id) {
  const trace::Function& function = scope_.function(id);
  const std::string name = printable(names_.of(id));
  if (function.kind == trace::FunctionKind::kOffCpu) {
    return std::make_unique<Labels>(Labels{.name = name,
                                           .entry = event(off_cpu_name(name, true)),
                                           .exit = event(off_cpu_name(name, false)),
                                           .leaf = event(name)});
  }
  const bool has_parameters = name.ends_with(')') && !name.ends_with("operator()");
  const std::string call = has_parameters ? name : name + "()";
  const std::string source = config_.srcline ? comment(source_location(function)) : "";
  return std::make_unique<Labels>(Labels{.name = name,
                                         .entry = call + " {" + source,
                                         .exit = "}" + comment(name),
                                         .leaf = call + ";" + source});
}

std::string off_cpu_name(const std::string& name, bool is_entry) {
  if (!is_entry) return "linux:sched-in";
  return name.ends_with("(pre-empted)") ? "linux:sched-out (pre-empted)" : "linux:sched-out";
}

}  // namespace mixtrace::views
