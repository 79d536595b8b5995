#include "views/text/replay_labels.h"

#include "analysis/value_text.h"
#include "trace/events.h"
#include "utils/text.h"
#include "views/common/format.h"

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
  constexpr std::string_view kColours[] = {kRed,     kGreen, kBlue, kYellow,
                                           kMagenta, kCyan,  kBold, kGray};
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
  const bool names_library = config_.library_names && !function.library.empty();
  const std::string closing =
      comment(names_library ? name + '@' + printable(function.library) : name);
  const std::string source = config_.srcline ? comment(source_location(function)) : "";
  return std::make_unique<Labels>(Labels{.name = name,
                                         .entry = call + " {" + source,
                                         .exit = "}" + closing,
                                         .leaf = call + ";" + source,
                                         .call = decorated(id, name),
                                         .parentheses = has_parameters ? "" : "()",
                                         .closing = closing,
                                         .source = source});
}

// Of the value whose text is at the end of the row.
void ReplayLabels::colour_value(trace::ValueFormat format, std::size_t start) {
  using enum trace::ValueFormat;
  std::size_t end = row_.size();
  if (format == kStdString) end--;
  if (format == kStruct) end = row_.rfind('{');
  const bool is_text = format == kString || format == kStdString || format == kChar;
  const bool is_name = format == kStruct || (format == kPointer && row_[start] == '&');
  if ((!is_text && !is_name && format != kEnum) || end == start) return;
  const std::string text = row_.substr(start, end - start);
  row_.replace(start, text.size(),
               coloured(text,
                        is_text   ? kMagenta
                        : is_name ? kCyan
                                  : kBlue,
                        true));
}

// Returns whether there are any.
bool ReplayLabels::add_values(std::string_view before, std::string_view payload) {
  bool any = false;
  for (trace::ValueReader reader(config_.values ? payload : "");
       const auto value = reader.next();) {
    if (value->format == trace::ValueFormat::kCallSite) continue;
    row_ += std::exchange(any, true) ? ", " : before;
    const std::size_t start = row_.size();
    analysis::append_value_text(row_, *value, scope_.demangle());
    if (colour_) colour_value(value->format, start);
  }
  return any;
}

void ReplayLabels::start_row(const Labels& labels, std::string_view payload) {
  row_ = labels.call;
  row_ += add_values("(", payload) ? std::string_view(")") : labels.parentheses;
}

std::string_view ReplayLabels::end_row(trace::FunctionId function, std::string_view payload) {
  const std::string site =
      config_.call_sites ? analysis::call_site_text(payload, scope_.demangle()) : std::string();
  if (site.empty()) return row_ += of(function).source;
  const std::string own = config_.srcline ? source_location(scope_.function(function)) : "";
  return row_ += comment(own + (own.empty() ? "from " : " from ") + site);
}

std::string_view ReplayLabels::entry(trace::FunctionId function, std::string_view payload) {
  start_row(of(function), payload);
  row_ += " {";
  return end_row(function, payload);
}

std::string_view ReplayLabels::exit(trace::FunctionId function, std::string_view payload) {
  row_ = "}";
  if (add_values(" = ", payload)) row_ += ';';
  return row_ += of(function).closing;
}

std::string_view ReplayLabels::leaf(trace::FunctionId function, std::string_view at_entry,
                                    std::string_view at_exit) {
  start_row(of(function), at_entry);
  add_values(" = ", at_exit);
  row_ += ';';
  return end_row(function, at_entry);
}

std::string ReplayLabels::marker(trace::FunctionId function, std::string_view payload) {
  const trace::Function& event = scope_.function(function);
  const std::string& name = of(function).name;
  const std::string data =
      analysis::event_text(event, payload, analysis::EventStyle::kFull, scope_.demangle());
  if (event.address == trace::kExternalEvent) return name + ": " + data;
  return data.empty() ? name : name + " (" + data + ")";
}

std::string off_cpu_name(const std::string& name, bool is_entry) {
  if (!is_entry) return "linux:sched-in";
  return name.ends_with("(pre-empted)") ? "linux:sched-out (pre-empted)" : "linux:sched-out";
}

}  // namespace mixtrace::views
