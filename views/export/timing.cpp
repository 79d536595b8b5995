// dump --timing: a line for each instant and interval, for grep and awk.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/function_names.h"
#include "trace/text_fields.h"
#include "utils/text.h"
#include "views/export/dump.h"
#include "views/export/steps.h"
#include "views/text/remarks.h"

namespace mixtrace::views {
namespace {

using analysis::Step;

// So that the quotes, and the blanks outside them, always divide a line alike.
std::string without(std::string_view text, std::string_view letters) {
  std::string result;
  for (const char letter : printable(text)) {
    if (letters.find(letter) == letters.npos) {
      result += letter;
    } else {
      result += fmt::format("\\x{:02x}", letter);
    }
  }
  return result;
}

std::string line_start(const trace::Metadata& metadata, const trace::Stream& stream) {
  const auto rank =
      std::partition_point(metadata.ranks.begin(), metadata.ranks.end(),
                           [&](const trace::Rank& each) { return each.number < stream.rank; });
  const bool in_job = rank != metadata.ranks.end() && rank->number == stream.rank;
  const trace::RecordingStart& start = in_job ? rank->start : metadata.start;
  // In a job, what started the launcher has no rank.
  const std::string number = in_job                   ? std::to_string(stream.rank)
                             : metadata.ranks.empty() ? std::to_string(std::max(start.rank, 0))
                                                      : "-";
  return fmt::format("[{}:{}] [{}] ", without(start.system.hostname, "\" "), stream.pid, number);
}

}  // namespace

void dump_timing(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  std::unordered_map<trace::StreamId, std::string> starts;
  std::unordered_map<trace::FunctionId, std::string> texts;
  const Shown shown = for_each_step(scope, out, [&](const Step& step) {
    std::string& start = starts[step.stream];
    if (start.empty()) start = line_start(scope.metadata(), scope.stream(step.stream));
    std::string& name = texts[step.function];
    if (name.empty()) name = without(names.of(step.function), "\"");
    const bool is_interval = step.kind == Step::kExit;
    out.write(start);
    out.write(is_interval ? "[INT] \"" : "[ABS] \"");
    out.write(step.kind == Step::kLost ? std::string_view("<lost>") : name);
    const std::string_view remark = is_interval ? ending_remark(step.ending) : "";
    if (!remark.empty()) out.write(fmt::format(" ({})", remark));
    out.write("\" ");
    out.write(trace::seconds_text(is_interval ? step.duration : step.time));
    out.write("\n");
  });
  finish_view(scope, shown, out);
}

}  // namespace mixtrace::views
