// dump --timing: a line for each instant and interval, for grep and awk.
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "analysis/function_names.h"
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

// The lines of the topics, to be merged with those of calls.
class TopicLines {
 public:
  TopicLines(const TopicQuery& query, Topics topics)
      : scope_(query.scope), next_(read_lines(query, topics)) {}

  void write_until(trace::Nanos time, Output& out) {
    for (; next_.peek() != nullptr && next_.peek()->time <= time && !out.closed(); next_.pop()) {
      const Line& line = *next_.peek();
      out.write(*line.text);
      if (line.label != nullptr) {
        std::visit([&](auto number) { out.write(fmt::format("{}={} ", line.label, number)); },
                   line.number);
      }
      out.write(trace::seconds_text(line.shown_time));
      out.write("\n");
    }
  }

  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Line {
    trace::Nanos time = 0, shown_time = 0;
    std::uint64_t order = 0;
    const std::string* text = nullptr;  // All before the label. Many lines share it.
    const char* label = nullptr;
    decltype(TimingLine::number) number;

    bool operator<(const Line& other) const {
      return std::tie(time, order) < std::tie(other.time, other.order);
    }
  };

  SortedSpool<Line>::Cursor read_lines(const TopicQuery& query, Topics topics) {
    for (const Topic* topic : topics_in(topics, scope_.reader())) {
      if (topic->list_times == nullptr) continue;
      std::string note = topic->list_times(query, [this](const TimingLine& line) { add(line); });
      if (!note.empty()) notes_.push_back(std::move(note));
    }
    return lines_.read();
  }

  void add(const TimingLine& line) {
    if (!scope_.is_in_range(line.time)) return;
    std::string text = fmt::format("{}[{}] \"{}\" {}:{} ",
                                   line_start(scope_.metadata(), scope_.stream(line.stream)),
                                   line.duration ? "INT" : "ABS", without(line.name, "\""),
                                   without(line.file, "\" "), line.line);
    lines_.add({line.time, line.duration.value_or(line.time), line_count_++,
                &*texts_.insert(std::move(text)).first, line.label, line.number});
  }

  const analysis::Scope& scope_;
  std::unordered_set<std::string> texts_;
  std::vector<std::string> notes_;
  SortedSpool<Line> lines_;
  std::uint64_t line_count_ = 0;
  SortedSpool<Line>::Cursor next_;  // Last, since making it fills the others.
};

}  // namespace

void dump_timing(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  std::unordered_map<trace::StreamId, std::string> starts;
  std::unordered_map<trace::FunctionId, std::string> texts;
  TopicLines topic_lines({scope, names}, config.topics);
  const Shown shown = for_each_step(scope, out, [&](const Step& step) {
    topic_lines.write_until(step.time, out);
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
  topic_lines.write_until(UINT64_MAX, out);
  finish_view(scope, shown, out);
  if (out.closed()) return;
  for (const std::string& note : topic_lines.notes()) log::note(note);
}

}  // namespace mixtrace::views
