// dump --timing: a line for each instant and interval, for grep and awk.
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "analysis/function_names.h"
#include "probes/regions/region_log.h"
#include "trace/text_fields.h"
#include "utils/log.h"
#include "utils/sorted_spool.h"
#include "utils/text.h"
#include "views/common/remarks.h"
#include "views/common/steps.h"
#include "views/export/dump.h"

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

// The lines of regions, marks and counters, to be merged with those of calls.
class AnnotationLines {
 public:
  explicit AnnotationLines(const analysis::Scope& scope) : scope_(scope), next_(read_lines()) {}

  void write_until(trace::Nanos time, Output& out) {
    for (; next_.peek() != nullptr && next_.peek()->time <= time && !out.closed(); next_.pop()) {
      const Line& line = *next_.peek();
      out.write(*line.text);
      if (line.kind == protocol::regions::kStep) out.write(fmt::format("step={} ", line.step));
      if (line.kind == protocol::regions::kCounter) out.write(fmt::format("value={} ", line.value));
      out.write(trace::seconds_text(line.number));
      out.write("\n");
    }
  }

  // How many regions are in the sums only.
  std::uint64_t unrecorded() const { return intervals_ - std::min(intervals_, recorded_); }

 private:
  struct Line {
    trace::Nanos time = 0, number = 0;
    std::uint64_t order = 0;
    const std::string* text = nullptr;  // All before the step, the value or the number.
    analysis::AnnotationKind kind{};
    std::int64_t step = 0;
    double value = 0;

    bool operator<(const Line& other) const {
      return std::tie(time, order) < std::tie(other.time, other.order);
    }
  };

  SortedSpool<Line>::Cursor read_lines() {
    const analysis::RegionLog log =
        analysis::read_annotations(scope_, [&](analysis::Annotations& annotations) {
          annotations.for_each([&](const analysis::Annotation& each) { add(each); });
        });
    for (const analysis::AnnotationSite& site : log.sites) {
      if (site.kind <= protocol::regions::kStep) intervals_ += site.sums.count;
    }
    return lines_.read();
  }

  void add(const analysis::Annotation& each) {
    const trace::Nanos duration = each.end - each.begin;
    if (each.is_interval() && !each.is_unfinished) recorded_++;
    if (each.kind == protocol::regions::kRegion && !each.is_unfinished &&
        duration < scope_.min_duration()) {
      return;
    }
    const std::string start = line_start(scope_.metadata(), scope_.stream(each.stream));
    const std::string name = without(each.name, "\"");
    const std::string place = fmt::format("{}:{} ", without(each.file, "\" "), each.line);
    const auto add_line = [&](trace::Nanos time, trace::Nanos number, std::string text) {
      if (time < scope_.range_begin() || time > scope_.range_end()) return;
      lines_.add({time, number, line_count_++, &*texts_.insert(std::move(text)).first, each.kind,
                  each.step, each.value});
    };
    add_line(each.begin, each.begin, fmt::format("{}[ABS] \"{}\" {}", start, name, place));
    if (!each.is_interval()) return;
    const char* const remark = each.is_unfinished ? " (unfinished)" : "";
    add_line(each.end, duration, fmt::format("{}[INT] \"{}{}\" {}", start, name, remark, place));
  }

  const analysis::Scope& scope_;
  std::unordered_set<std::string> texts_;
  SortedSpool<Line> lines_;
  std::uint64_t line_count_ = 0, intervals_ = 0, recorded_ = 0;
  SortedSpool<Line>::Cursor next_;  // Last, since making it fills the others.
};

}  // namespace

void dump_timing(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  std::unordered_map<trace::StreamId, std::string> starts;
  std::unordered_map<trace::FunctionId, std::string> texts;
  AnnotationLines annotations(scope);
  const Shown shown = for_each_step(scope, out, [&](const Step& step) {
    annotations.write_until(step.time, out);
    std::string& start = starts[step.stream];
    if (start.empty()) start = line_start(scope.metadata(), scope.stream(step.stream));
    std::string& name = texts[step.function];
    if (name.empty()) name = without(names.of(step.function), "\"");
    const bool is_interval = step.kind == Step::kExit;
    out.write(start);
    out.write(is_interval ? "[INT] \"" : "[ABS] \"");
    out.write(step.kind == Step::kLost ? std::string_view("<lost>") : name);
    if (step.is_start_estimated) out.write(fmt::format(" ({})", kEstimatedStartRemark));
    const std::string_view remark = is_interval ? ending_remark(step.ending) : "";
    if (!remark.empty()) out.write(fmt::format(" ({})", remark));
    out.write("\" ");
    out.write(trace::seconds_text(is_interval ? step.duration : step.time));
    out.write("\n");
  });
  annotations.write_until(UINT64_MAX, out);
  finish_view(scope, shown, out);
  if (annotations.unrecorded() > 0 && !out.closed()) {
    log::note(fmt::format("left out: {} too short for -t, or lost; `report --regions` counts them",
                          count_of(annotations.unrecorded(), "region")));
  }
}

}  // namespace mixtrace::views
