#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/timeline.h"
#include "utils/progress.h"
#include "views/common/caveats.h"
#include "views/common/format.h"
#include "views/common/remarks.h"
#include "views/common/steps.h"
#include "views/text/commands.h"
#include "views/text/replay_columns.h"
#include "views/text/replay_labels.h"

namespace mixtrace::views {
namespace {

using analysis::Ending;
using analysis::Origin;
using analysis::Step;

// A child's first rows are its returns from its parent's calls, and a call that never returned has
// no closing row. Nor has an entry or exit while tracing is off.
bool has_row(const Step& step) {
  if (step.kind == Step::kEntry) {
    return step.origin != Origin::kForked && step.origin != Origin::kUnrecorded &&
           step.origin != Origin::kOutOfView;
  }
  return step.kind != Step::kExit || step.ending == Ending::kReturned ||
         step.ending == Ending::kEstimated;
}

std::string lost_count(const Step& step) {
  return step.lost > 0 ? std::to_string(step.lost) : "some";
}

// As in uftrace, `live` applies trace_on once more when it replays, which keeps the true depth.
bool closes_up_over_unrecorded(const analysis::Selection& selection) {
  return selection.phase != filter::Phase::kLiveReplay ||
         !filter::RuleSet({.rules = selection.rules, .language = selection.language})
              .uses(protocol::FunctionRule::kTraceOn);
}

// The indented layout.
class NestedPrinter {
 public:
  NestedPrinter(const ReplayConfig& config, ReplayColumns columns, ReplayLabels& labels,
                Output& out)
      : config_(config), columns_(std::move(columns)), labels_(labels), out_(out) {}

  void begin(bool with_header) {
    const std::string header = columns_.header();
    if (header.empty()) return;
    if (with_header) {
      out_.write(header + coloured(config_.srcline ? " [SOURCE]" : "", kGray, out_.colour()));
    }
    out_.write("\n");
  }

  void print(const Step& step) {
    if (step.origin == Origin::kUnrecorded || step.ending == Ending::kUnrecorded) [[unlikely]] {
      note_unrecorded(step);
    }
    if (!has_row(step)) return;
    if (has_held_) {
      if (step.kind == Step::kExit && step.stream == held_.stream && step.depth == held_.depth &&
          step.origin == Origin::kCalled) {
        has_held_ = false;
        return print_row(held_, step.duration,
                         held_.payload.empty() && step.payload.empty()
                             ? labels_.of(step.function).leaf
                             : labels_.leaf(step.function, held_.payload, step.payload));
      }
      finish();
    }
    if (step.kind == Step::kEntry && step.origin == Origin::kCalled && config_.merge_leaves) {
      held_ = step;
      has_held_ = true;
      if (!step.payload.empty()) held_.payload = held_payload_.assign(step.payload);
    } else if (step.kind == Step::kExit || step.kind == Step::kLanding) {
      print_row(step, step.duration,
                step.payload.empty() ? labels_.of(step.function).exit
                                     : labels_.exit(step.function, step.payload));
    } else {
      print_row(step, 0, rare_text(step));
    }
  }

  void finish() {
    if (std::exchange(has_held_, false)) print_row(held_, 0, entry_text(held_));
  }

 private:
  // As in uftrace, the indentation of a recording follows the rows that it has.
  void note_unrecorded(const Step& step) {
    if (has_row(step)) return;
    finish();
    if (closes_up_) shifts_[step.stream] += step.kind == Step::kEntry ? -1 : 1;
  }

  std::size_t levels_of(const Step& step) {
    if (shifts_.empty() || step.kind == Step::kCaller) return step.depth;
    std::int64_t& shift = shifts_[step.stream];
    shift = std::max(shift, -std::int64_t{step.depth});
    return step.depth + shift;
  }

  std::string_view entry_text(const Step& step) {
    if (step.payload.empty()) return labels_.of(step.function).entry;
    return labels_.entry(step.function, step.payload);
  }

  std::string rare_text(const Step& step) {
    if (step.kind == Step::kLost) {
      return coloured("/* LOST " + lost_count(step) + " records!! */", kRed, out_.colour());
    }
    const ReplayLabels::Labels& labels = labels_.of(step.function);
    if (step.kind == Step::kCaller) {
      const std::string row = fmt::format("/* [{:2}] {} */", step.recorded_depth, labels.name);
      return (columns_.header().empty() ? " " : "") + coloured(row, kGray, out_.colour());
    }
    if (step.kind == Step::kMarker)
      return labels_.event(labels_.marker(step.function, step.payload));
    if (step.origin == Origin::kResumed) return labels.entry + labels_.comment("resumed");
    if (step.origin == Origin::kEarlier) return labels.entry + labels_.comment("entered earlier");
    return std::string(entry_text(step));
  }

  void print_row(const Step& step, trace::Nanos duration, std::string_view text) {
    if (config_.task_newline) {
      const std::optional<trace::StreamId> previous = std::exchange(last_stream_, step.stream);
      if (previous && !columns_.same_task(*previous, step.stream)) {
        out_.write(columns_.blanks() + "\n");
      }
    }
    std::size_t levels = levels_of(step);
    if (config_.column_view && step.kind != Step::kCaller) {
      levels += std::size_t{columns_.order_of_task(step.stream)} * config_.column_offset;
    }
    if (step.is_start_estimated && step.kind == Step::kEntry) [[unlikely]] {
      text = marked_row_ = std::string(text) + labels_.comment(std::string(kEstimatedStartRemark));
    }
    char* to = out_.reserve(columns_.longest() + 2 * levels + text.size() + 1);
    to = columns_.put(to, step, duration);
    to = put_text(put_blanks(to, 2 * levels), text);
    *to++ = '\n';
    out_.commit(to);
  }

  const ReplayConfig& config_;
  const bool closes_up_ = closes_up_over_unrecorded(config_.selection);
  ReplayColumns columns_;
  ReplayLabels& labels_;
  Output& out_;
  Step held_;  // An entry that becomes a leaf if the next row is its exit.
  std::string held_payload_;
  std::string marked_row_;
  bool has_held_ = false;
  std::optional<trace::StreamId> last_stream_;
  std::map<trace::StreamId, std::int64_t> shifts_;
};

// --flat
class FlatPrinter {
 public:
  FlatPrinter(const analysis::Scope& scope, ReplayLabels& labels, Output& out)
      : scope_(scope), labels_(labels), out_(out) {}

  void begin(bool /*with_header*/) { out_.write("\n"); }

  void print(const Step& step) {
    if (!has_row(step)) return;
    const std::int32_t tid = scope_.stream(step.stream).tid;
    const std::string& name = labels_.of(step.function).name;
    const bool is_entry = step.kind == Step::kEntry;
    const bool is_off_cpu = scope_.function(step.function).kind == trace::FunctionKind::kOffCpu;
    const std::uint64_t number = rows_++;
    if (step.kind == Step::kLost) {
      out_.write(fmt::format("[{}] XXX {}: lost {} records\n", number, tid, lost_count(step)));
    } else if (step.kind == Step::kMarker || is_off_cpu) {
      out_.write(fmt::format("[{}] !!! {}: {} time ({})\n", number, tid,
                             step.kind == Step::kMarker
                                 ? labels_.marker(step.function, step.payload)
                                 : off_cpu_name(name, is_entry),
                             step.time));
    } else {
      char* to = out_.reserve(name.size() + 6 * kLongestNumber);
      to = put_decimal(put_text(to, "["), number);
      to = put_decimal(put_text(to, is_entry ? "] ==> " : "] <== "), tid);
      to = put_decimal(put_text(to, "/"), step.depth);
      to = put_text(put_text(to, ": ip ("), name);
      to = put_decimal(put_text(to, "), time ("), step.time);
      if (!is_entry) to = put_decimal(put_text(to, ":"), step.duration);
      if (is_entry && step.is_start_estimated) [[unlikely]] {
        out_.commit(to);
        return out_.write(")" + labels_.comment(std::string(kEstimatedStartRemark)) + "\n");
      }
      out_.commit(put_text(to, ")\n"));
    }
  }

  void finish() {}

 private:
  const analysis::Scope& scope_;
  ReplayLabels& labels_;
  Output& out_;
  std::uint64_t rows_ = 0;
};

template <typename Printer>
Shown print_steps(const analysis::Scope& scope, analysis::Timeline& timeline, Printer printer,
                  Output& out) {
  Shown shown;
  std::span<const Step> steps = timeline.next();
  // uftrace applies these filters before it looks for a first record to put a header over.
  printer.begin(!steps.empty() || (scope.min_duration() == 0 && !scope.settings().has_callers &&
                                   !scope.has_range() && !scope.streams().empty()));
  for (; !out.closed() && !steps.empty(); steps = timeline.next()) {
    for (const Step& step : steps) {
      count_estimates(step, shown);
      printer.print(step);
    }
  }
  printer.finish();
  return shown;
}

void print_trailer(const analysis::Scope& scope, std::vector<analysis::FinalStack> stacks,
                   ReplayLabels& labels, Output& out) {
  for (analysis::FinalStack& stack : stacks) {
    std::erase_if(stack.calls, [&](const auto& call) {
      return call.origin == Origin::kForked || call.origin == Origin::kUnrecorded ||
             scope.function(call.function).kind == trace::FunctionKind::kOffCpu;
    });
  }
  std::erase_if(stacks, [](const auto& stack) { return stack.calls.empty(); });
  if (stacks.empty()) return;
  std::stable_sort(stacks.begin(), stacks.end(), [&](const auto& a, const auto& b) {
    const trace::Stream &left = scope.stream(a.stream), &right = scope.stream(b.stream);
    return std::pair(left.rank, left.tid) < std::pair(right.rank, right.tid);
  });

  out.write(
      "\nuftrace stopped tracing with remaining functions\n"
      "================================================\n");
  for (const analysis::FinalStack& stack : stacks) {
    out.write(fmt::format("task: {}{}\n", scope.stream(stack.stream).tid,
                          rank_suffix(scope.stream(stack.stream).rank)));
    for (std::size_t level = stack.calls.size(); level-- > 0;) {
      out.write(fmt::format("[{}] {}\n", level, labels.of(stack.calls[level].function).name));
    }
    out.write("\n");
  }
}

}  // namespace

void validate(const ReplayConfig& config) { ReplayColumns::choose(config.fields, std::nullopt); }

void replay(const trace::Reader& reader, const ReplayConfig& config, Output& out) {
  const std::vector<ReplayColumns::Kind> columns = ReplayColumns::choose(
      config.fields, config.selection.range, !reader.metadata().ranks.empty());
  const analysis::Scope scope(reader, config.selection);
  ReplayLabels labels(scope, config, out.colour());

  std::optional<Progress> progress;
  if (!out.interactive()) progress.emplace("replaying", scope.event_count());
  analysis::Timeline timeline(scope, progress ? &*progress : nullptr);
  if (!config.flat) timeline.list_callers();
  const Shown shown =
      config.flat
          ? print_steps(scope, timeline, FlatPrinter(scope, labels, out), out)
          : print_steps(scope, timeline,
                        NestedPrinter(config, {scope, columns, out.colour()}, labels, out), out);
  progress.reset();
  print_trailer(scope, timeline.final_stacks(), labels, out);
  finish_view(scope, shown, out);
}

}  // namespace mixtrace::views
