// The calls of one thread in time order. Unlike `replay`, it knows a duration on the entry row too.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/value_text.h"
#include "utils/text.h"
#include "views/export/thread_steps.h"
#include "views/tui/windows.h"

namespace mixtrace::views::tui {
namespace {

using analysis::Origin;
using analysis::ReplayRow;

std::string_view remark_on(Origin origin) {
  switch (origin) {
    case Origin::kCalled:
      return {};
    case Origin::kResumed:
      return "resumed";
    case Origin::kForked:
      return "entered by the parent";
    default:
      return "entered earlier";
  }
}

class ReplayWindow : public ListWindow {
 public:
  explicit ReplayWindow(Recording& recording) : recording_(recording), scope_(recording.scope()) {
    for (const trace::StreamId stream : scope_.streams()) {
      if (!scope_.reader().chunks(stream).empty()) streams_.push_back(stream);
    }
  }

  void open_program(std::size_t program) {
    const auto first = std::find_if(streams_.begin(), streams_.end(), [&](trace::StreamId stream) {
      return recording_.program_of(scope_.stream(stream).session) == program;
    });
    if (!streams_.empty()) open(first == streams_.end() ? 0 : first - streams_.begin());
  }

  void open_slowest_call(FunctionId function) {
    const analysis::SlowestCall call = recording_.slowest_call(function);
    open(std::find(streams_.begin(), streams_.end(), call.stream) - streams_.begin());
    analysis::FunctionNames& names = recording_.names();
    for (std::size_t index = rows_->first_row_at(call.entered); index < rows_->size(); index++) {
      const ReplayRow& step = rows_->row(index);
      if (step.begins_call() && step.duration == call.duration &&
          names.id_of(step.function()) == names.id_of(function)) {
        return jump_to(index);
      }
    }
  }

  std::string values_row() override {
    if (row_count() == 0) return {};
    if (const ReplayRow& step = rows_->row(cursor());
        step.arguments.empty() && step.result.empty()) {
      return {};
    }
    const Row current = row(cursor());
    std::string text = current.prefix + current.name.text;
    for (const Span& span : current.suffix.spans()) text += span.text;
    return text;
  }

  std::string header() override {
    std::string columns = "     ELAPSED    DURATION | FUNCTION";
    if (!rows_) return columns;
    const trace::Stream& stream = scope_.stream(streams_[thread_]);
    return fmt::format("{}   {}tid {} ({} of {})", columns,
                       stream.rank == trace::kNoRank ? "" : fmt::format("rank {}, ", stream.rank),
                       stream.tid, thread_ + 1, streams_.size());
  }

  std::string summary() override {
    if (row_count() == 0) return "no calls";
    return fmt::format("{}, row {} of {}", displayable(scope_.stream(streams_[thread_]).name),
                       with_commas(cursor() + 1), with_commas(row_count()));
  }

  void press(const Key& key) override {
    if (key.code == ']' || key.code == '[') {
      const std::size_t count = streams_.size();
      if (count > 1) switch_to((thread_ + (key.code == ']' ? 1 : count - 1)) % count);
    } else if (row_count() > 0) {
      const std::optional<std::size_t> target = relative(key.code);
      target ? jump_to(*target) : ListWindow::press(key);
    }
  }

  std::optional<FunctionId> function() override {
    if (row_count() == 0 || rows_->row(cursor()).kind > ReplayRow::kExit) return std::nullopt;
    return rows_->row(cursor()).function();
  }
  Path path() override {
    const std::optional<FunctionId> id = function();
    return id ? Path{recording_.name(*id)} : Path();
  }

  std::optional<Instant> instant() override {
    if (row_count() == 0) return std::nullopt;
    const trace::Stream& stream = scope_.stream(streams_[thread_]);
    return Instant{stream.rank, stream.tid, rows_->row(cursor()).time};
  }

  void seek(const Instant& instant) override {
    std::size_t thread = thread_;
    for (std::size_t index = 0; index < streams_.size(); index++) {
      const trace::Stream& stream = scope_.stream(streams_[index]);
      const bool is_same = stream.rank == instant.rank && stream.tid == instant.tid;
      if (is_same && stream.start <= instant.time) thread = index;
    }
    if (thread != thread_) open(thread);
    if (rows_) jump_to(rows_->first_row_at(instant.time));
  }

  std::optional<std::size_t> count_matches(Search& /*search*/) override { return std::nullopt; }

 private:
  std::size_t row_count() override { return rows_ ? rows_->size() : 0; }

  bool matches(std::size_t index, Search& search) override {
    const ReplayRow& step = rows_->row(index);
    return (step.begins_call() || step.kind == ReplayRow::kMarker) &&
           search.matches(step.function());
  }

  Row row(std::size_t index) override {
    const ReplayRow& step = rows_->row(index);
    const Nanos elapsed = step.time - std::min(step.time, time_zero_);
    Row row{.indent = std::string(2 * step.depth, ' ')};
    // Rounded down and with its unit, so that -r takes it as it stands and includes this row.
    const Nanos micros = elapsed / 1000;
    row.fields
        .add({fmt::format("{:4}.{:06}s", micros / 1'000'000, micros % 1'000'000), Style::kDim})
        .append(cell_line(kTimeColumn, step.duration))
        .add({" | "});
    if (step.kind == ReplayRow::kLost) {
      row.name = {fmt::format("/* LOST {} records!! */",
                              step.value > 0 ? std::to_string(step.value) : "some"),
                  Style::kWarning};
    } else if (step.kind == ReplayRow::kMarker) {
      const std::string data =
          analysis::event_text(scope_.function(step.function()), step.arguments,
                               analysis::EventStyle::kFull, scope_.demangle());
      row.name = {"/* " + recording_.name(step.function()), Style::kEvent};
      row.suffix.add({(data.empty() ? "" : " (" + displayable(data) + ")") + " */", Style::kEvent});
    } else {
      describe_call(step, row);
    }
    return row;
  }

  void describe_call(const ReplayRow& step, Row& row) {
    const auto values = [&](std::string_view payload) {
      return displayable(analysis::values_text(payload, scope_.demangle()));
    };
    const std::string arguments = values(step.arguments);
    const std::string result = step.result.empty() ? "" : " = " + values(step.result);
    name_function(recording_, step.function(), row);
    Line suffix;
    if (scope_.filters()[index_of(step.function())].is_off_cpu) {
      row.prefix = "/* ";
      suffix.add({" */"});
    } else if (!step.begins_call()) {
      row.prefix = "}" + result + " /* ";
      suffix.add({" */"});
    } else {
      const bool has_parameters =
          row.name.text.ends_with(')') && !row.name.text.ends_with("operator()");
      if (!has_parameters || !arguments.empty()) suffix.add({"(" + arguments + ")"});
      suffix.add({step.kind == ReplayRow::kLeaf ? result + ";" : " {"});
    }
    row.suffix = suffix.append(row.suffix);
    const std::string_view start = step.kind == ReplayRow::kLanding ? "returns again"
                                   : step.begins_call()             ? remark_on(step.origin)
                                                                    : "";
    const std::string_view estimate =
        step.is_start_estimated && step.begins_call() ? kEstimatedStartRemark : "";
    for (const std::string_view remark : {start, estimate, ending_remark(step.ending)}) {
      if (!remark.empty()) row.suffix.add({fmt::format(" [{}]", remark), Style::kWarning});
    }
  }

  void open(std::size_t thread) {
    rows_ = std::make_unique<analysis::PagedReplay>(scope_, streams_[thread]);
    thread_ = thread;
  }

  // Shows what the other thread did at the same time.
  void switch_to(std::size_t thread) {
    const Nanos time = instant().value_or(Instant()).time;
    open(thread);
    jump_to(rows_->first_row_at(time));
  }

  // The nearest call row in that direction that is not deeper than `depth`.
  std::optional<std::size_t> leave(std::size_t from, bool forward, std::uint32_t depth) {
    // find_round() goes on around the end, so the last row before it stops the search.
    const std::size_t last = forward ? row_count() - 1 : 0;
    const auto is_wanted = [&](std::size_t index) {
      const ReplayRow& step = rows_->row(index);
      return step.kind <= ReplayRow::kExit && step.depth <= depth;
    };
    if (from == last) return std::nullopt;
    const std::size_t found = find_round(row_count(), from, forward, [&](std::size_t index) {
                                return index == last || is_wanted(index);
                              }).value_or(last);
    return is_wanted(found) ? std::optional(found) : std::nullopt;
  }

  // The first or the last row of the call that has a row here.
  std::size_t end_of_call(std::size_t index, bool last) {
    const ReplayRow step = rows_->row(index);
    if (step.kind != (last ? ReplayRow::kEntry : ReplayRow::kExit)) return index;
    return leave(index, last, step.depth).value_or(index);
  }

  std::optional<std::size_t> sibling(std::size_t index, bool next) {
    const std::uint32_t depth = rows_->row(index).depth;
    const std::optional<std::size_t> found = leave(end_of_call(index, next), next, depth);
    if (!found || rows_->row(*found).depth != depth) return std::nullopt;
    return end_of_call(*found, false);
  }

  std::optional<std::size_t> slowest_callee(std::size_t index) {
    index = end_of_call(index, false);
    if (rows_->row(index).kind != ReplayRow::kEntry) return std::nullopt;
    const std::uint32_t depth = rows_->row(index).depth;
    std::optional<std::size_t> slowest;
    Nanos longest = 0;
    find_round(row_count(), index, true, [&](std::size_t below) {
      const ReplayRow& step = rows_->row(below);
      if (step.begins_call() && step.depth == depth + 1 && (!slowest || step.duration > longest)) {
        slowest = below;
        longest = step.duration;
      }
      return step.kind <= ReplayRow::kExit && step.depth <= depth;
    });
    return slowest;
  }

  // Where a key that follows the nesting leads.
  std::optional<std::size_t> relative(int key) {
    const ReplayRow step = rows_->row(cursor());
    switch (key) {
      case Key::kEnter:
        return end_of_call(cursor(), step.kind == ReplayRow::kEntry);
      case 'n':
      case 'p':
        return sibling(cursor(), key == 'n');
      case 'u':
        return step.depth == 0 ? std::nullopt : leave(cursor(), false, step.depth - 1);
      case 'l':
        return slowest_callee(cursor());
      default:
        return std::nullopt;
    }
  }

  Recording& recording_;
  const analysis::Scope& scope_;
  const Nanos time_zero_ = scope_.reader().time_zero();
  std::vector<trace::StreamId> streams_;
  std::size_t thread_ = 0;                       // Into streams_.
  std::unique_ptr<analysis::PagedReplay> rows_;  // Null if there are no streams.
};

}  // namespace

std::unique_ptr<Window> replay_window(Recording& recording, std::size_t program,
                                      std::optional<FunctionId> slowest_of) {
  auto window = std::make_unique<ReplayWindow>(recording);
  slowest_of ? window->open_slowest_call(*slowest_of) : window->open_program(program);
  return window;
}

}  // namespace mixtrace::views::tui
