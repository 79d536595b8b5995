#include "views/text/replay_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "analysis/function_names.h"
#include "trace/events.h"
#include "utils/files.h"
#include "utils/text.h"
#include "views/common/fields.h"
#include "views/common/format.h"

namespace mixtrace::views {
namespace {

using analysis::Step;
using Kind = ReplayColumns::Kind;

struct ReplayField {
  FieldName id;
  std::string_view header;  // As wide as the column.
  Kind kind;
};

// In the order of Kind.
constexpr ReplayField kReplayFields[] = {
    {{"duration"}, " DURATION ", Kind::kDuration},
    {{"rank"}, " RANK", Kind::kRank},
    {{"tid"}, "   TID   ", Kind::kTid},
    {{"addr", "address"}, "   ADDRESS  ", Kind::kAddress},
    {{"time"}, "     TIMESTAMP    ", Kind::kTime},
    {{"delta"}, " TIMEDELTA", Kind::kDelta},
    {{"elapsed"}, "  ELAPSED ", Kind::kElapsed},
    {{"task"}, "      TASK NAME", Kind::kTask},
    {{"module"}, "     MODULE NAME", Kind::kModule},
};

constexpr std::string_view header_of(Kind kind) {
  return kReplayFields[static_cast<int>(kind)].header;
}

std::string module_cell(std::string_view name) {
  return fmt::format("{:>16.16}", printable(name.empty() ? "[unknown]" : name));
}

}  // namespace

std::vector<Kind> ReplayColumns::choose(const std::optional<std::string>& option,
                                        const std::optional<analysis::TimeRange>& range,
                                        bool is_job) {
  std::vector<Kind> kinds;
  std::string defaults = "duration,tid";
  if (range) {
    const bool is_elapsed =
        (range->from && range->from->is_elapsed) || (range->to && range->to->is_elapsed);
    // As in uftrace, it comes first unless -f has a say in the order.
    if (option) defaults += is_elapsed ? ",elapsed" : ",time";
    if (!option) kinds.push_back(is_elapsed ? Kind::kElapsed : Kind::kTime);
  }
  for (const ReplayField& field : choose_fields(kReplayFields, option, defaults))
    kinds.push_back(field.kind);
  if (!is_job && !names_field(option, "rank")) std::erase(kinds, Kind::kRank);
  return kinds;
}

ReplayColumns::ReplayColumns(const analysis::Scope& scope, std::vector<Kind> kinds, bool colour)
    : scope_(scope),
      kinds_(std::move(kinds)),
      colour_(colour),
      task_of_stream_(scope.metadata().streams.size()) {
  if (std::ranges::count(kinds_, Kind::kElapsed) > 0) time_zero_ = scope.reader().time_zero();
  std::size_t longest_cell = kLongestNumber;
  for (const analysis::Task& task : scope.tasks()) {
    for (const trace::StreamId id : task.streams) task_of_stream_[index_of(id)] = tasks_.size();
    tasks_.push_back({task.rank == trace::kNoRank ? "    -" : fmt::format("{:5}", task.rank),
                      fmt::format("[{:7}]", task.tid)});
  }
  for (const trace::Stream& stream : scope.metadata().streams) {
    std::vector<trace::FormerName>& cells = task_names_.emplace_back(stream.former_names);
    cells.push_back({UINT64_MAX, stream.name});
    for (trace::FormerName& cell : cells) {
      cell.name = fmt::format("{:>15}", printable(cell.name));
      longest_cell = std::max(longest_cell, cell.name.size());
    }
  }
  for (const trace::Module& module : scope.metadata().modules) {
    module_names_.push_back(module_cell(file_name(module.path)));
    longest_cell = std::max(longest_cell, module_names_.back().size());
  }
  longest_ = (kinds_.size() + 1) * (longest_cell + 1);
}

std::string ReplayColumns::header() const {
  std::string text;
  for (const Kind kind : kinds_) (text += text.empty() ? '#' : ' ') += header_of(kind);
  return text.empty() ? text : text + "   FUNCTION";
}

std::string ReplayColumns::blanks() const {
  std::string text;
  for (const Kind kind : kinds_) text.append(1 + header_of(kind).size(), ' ');
  return text.empty() ? text : text + " | ";
}

char* ReplayColumns::put(char* to, const Step& step, trace::Nanos duration) {
  if (kinds_.empty()) return to;
  TaskState& task = tasks_[task_of_stream_[index_of(step.stream)]];
  const auto since = [&](trace::Nanos then) { return step.time - std::min(then, step.time); };
  for (const Kind kind : kinds_) {
    *to++ = ' ';
    switch (kind) {
      case Kind::kDuration:
        to = step.kind == Step::kCaller ? put_text(to, " backtrace")
                                        : put_duration(to, duration, colour_);
        break;
      case Kind::kRank:
        to = put_text(to, task.rank);
        break;
      case Kind::kTid:
        to = put_text(to, task.tid);
        break;
      case Kind::kAddress:
        to = put_address(to, step, duration);
        break;
      case Kind::kTime:
        to = put_timestamp(to, step.time);
        break;
      case Kind::kDelta:
        to = put_duration(to, since(task.previous_row.value_or(step.time)), colour_);
        if (step.kind != Step::kCaller) task.previous_row = step.time;
        break;
      case Kind::kElapsed:
        to = put_duration(to, since(time_zero_), colour_);
        break;
      case Kind::kTask:
        to = put_task_name(to, step);
        break;
      case Kind::kModule:
        to = put_module(to, step);
        break;
    }
  }
  return put_text(to, " | ");
}

char* ReplayColumns::put_address(char* to, const Step& step, trace::Nanos duration) const {
  constexpr std::size_t kWidth = header_of(Kind::kAddress).size();
  const trace::Function& function = scope_.function(step.function);
  if (step.kind == Step::kMarker || step.kind == Step::kLost ||
      (function.kind == trace::FunctionKind::kOffCpu && duration == 0)) {
    return put_blanks(to, kWidth);
  }
  const trace::Session& session =
      scope_.metadata().sessions[index_of(scope_.stream(step.stream).session)];
  return put_hex(to, analysis::process_address(session, function, step.time), kWidth);
}

char* ReplayColumns::put_task_name(char* to, const Step& step) const {
  const std::vector<trace::FormerName>& cells = task_names_[index_of(step.stream)];
  const auto is_over = [&](const trace::FormerName& cell) { return cell.until <= step.time; };
  return put_text(to, std::partition_point(cells.begin(), cells.end() - 1, is_over)->name);
}

char* ReplayColumns::put_module(char* to, const Step& step) const {
  const trace::Function& function = scope_.function(step.function);
  if (step.kind == Step::kMarker && function.address == trace::kExternalEvent) {
    return put_blanks(to, header_of(Kind::kModule).size());
  }
  if (step.kind == Step::kMarker || function.kind == trace::FunctionKind::kOffCpu) {
    return put_text(to, module_cell("[event]"));
  }
  if (index_of(step.function) == 0) return put_text(to, module_cell(""));
  return put_text(to, module_names_[index_of(function.module)]);
}

std::uint32_t ReplayColumns::order_of_task(trace::StreamId stream) {
  TaskState& task = tasks_[task_of_stream_[index_of(stream)]];
  if (!task.order) task.order = tasks_seen_++;
  return *task.order;
}

}  // namespace mixtrace::views
