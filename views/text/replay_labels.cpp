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

std::string ReplayLabels::decorated(trace::FunctionId id, const std::string& name) const {
  // In the order of protocol::NameColour.
  constexpr std::string_view kColours[] = {kRed,       kGreen,     "\033[94m", kYellow,
                                           "\033[35m", "\033[36m", "\033[1m",  kGray};
  const protocol::FunctionRule& rule = scope_.filters()[index_of(id)].rule;
  const auto paint = [&](const std::string& text) {
    return coloured(text, kColours[static_cast<int>(rule.colour)],
                    colour_ && rule.has(protocol::FunctionRule::kColour));
  };
  const std::string& library = scope_.function(id).library;
  if (!config_.library_names || library.empty()) return paint(name);
  return paint(name) + paint('@' + printable(library));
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
  const std::string call = decorated(id, name) + (has_parameters ? "" : "()");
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
