#include "views/tui/recording.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <utility>

#include "analysis/function_report.h"
#include "analysis/rearranged_trees.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/parallel.h"
#include "utils/unique_fd.h"

namespace mixtrace::views::tui {

Recording::Recording(std::shared_ptr<const trace::Reader> reader,
                     const analysis::Selection& selection)
    : reader_(std::move(reader)),
      selection_(selection),
      scope_(*reader_, selection),
      names_(scope_.metadata(), scope_.demangle()) {
  std::map<std::string_view, std::size_t> by_executable;
  for (const trace::Session& each : scope_.metadata().sessions) {
    const std::size_t program =
        each.rank == trace::kNoRank
            ? programs_.size()
            : by_executable.try_emplace(each.executable, programs_.size()).first->second;
    if (program == programs_.size()) {
      programs_.push_back({.session = static_cast<trace::SessionId>(program_of_.size())});
    }
    if (each.rank != trace::kNoRank) programs_[program].ranks.add(each.rank);
    program_of_.push_back(program);
  }
  if (programs_.empty()) programs_.emplace_back();
}

const trace::Session& Recording::session(std::size_t program) const {
  static const trace::Session none{.name = "none"};
  if (program_of_.empty()) return none;
  return scope_.metadata().sessions[index_of(programs_[program].session)];
}

std::string Recording::describe(std::size_t program) const {
  const trace::RankSet& ranks = programs_[program].ranks;
  return ranks.empty() ? "session " + displayable(session(program).name) : ranks.in_words();
}

std::shared_ptr<CallTree> Recording::tree(std::size_t program, Detail detail) {
  if (tree_detail_ >= detail) return trees_[program];
  const trace::Metadata& metadata = scope_.metadata();
  const std::vector<analysis::CallTree> all =
      analysis::build_call_trees(scope_, names_, {detail, analysis::Ranks::kApart}, usable_cpus());
  std::vector<std::vector<const analysis::CallTree*>> parts(programs_.size());
  shown_ = {};
  for (const analysis::CallTree& part : all) {
    parts[program_of(part.session)].push_back(&part);
    for (const CallTree::Node& node : part) shown_.add(node.statistics);
  }
  trees_.clear();
  for (auto& sessions : parts) {
    std::stable_sort(sessions.begin(), sessions.end(), [&](const auto* a, const auto* b) {
      return metadata.sessions[index_of(a->session)].rank <
             metadata.sessions[index_of(b->session)].rank;
    });
    trees_.push_back(std::make_shared<CallTree>(merge_ranks(sessions, metadata, names_)));
  }
  tree_detail_ = detail;
  return trees_[program];
}

std::shared_ptr<const std::vector<ReportRow>> Recording::functions(Detail detail) {
  if (function_detail_ >= detail) return functions_;
  std::vector<ReportRow> rows = report_rows(scope_, names_, detail);
  shown_ = {};
  for (const ReportRow& row : rows) shown_.add(row.statistics);
  function_detail_ = detail;
  return functions_ = std::make_shared<std::vector<ReportRow>>(std::move(rows));
}

const analysis::LineProfile& Recording::lines() {
  if (!lines_) lines_ = analysis::profile_lines(scope_, names_, usable_cpus());
  return *lines_;
}

Nanos Recording::time_in_calls() {
  Nanos sum = 0;
  // Self times add up to it only if no call is hidden, but they save a walk.
  if (!tree_detail_ && !scope_.hides_calls()) {
    for (const ReportRow& row : *functions(Detail::kSums)) sum += row.statistics.self;
    return sum;
  }
  for (std::size_t program = 0; program < programs_.size(); program++) {
    sum += (*tree(program, Detail::kSums))[CallTree::kRoot].statistics.total;
  }
  return sum;
}

analysis::SlowestCall Recording::slowest_call(FunctionId function) {
  if (slowest_calls_.empty()) slowest_calls_ = find_slowest_calls(scope_, usable_cpus());
  analysis::SlowestCall slowest;
  for (std::uint32_t index = 0; index < slowest_calls_.size(); index++) {
    if (slowest_calls_[index].entered == UINT64_MAX) continue;
    if (names_.id_of(FunctionId{index}) == names_.id_of(function)) {
      slowest.keep_slower(slowest_calls_[index]);
    }
  }
  return slowest;
}

std::string Recording::caveats() const {
  Shown shown = shown_;
  shown.sums = true;
  shown.cpu_times = std::max(tree_detail_, function_detail_) == Detail::kCpuTime;
  return capture([&](Output& out) { finish_view(scope_, shown, out); }).messages;
}

std::string Recording::full_name(FunctionId function) const {
  return displayable(
      symbols::demangle(scope_.function(function).symbol, symbols::DemangleStyle::kFull));
}

bool Recording::is_python(FunctionId function) const {
  const trace::FunctionKind kind = scope_.function(function).kind;
  return kind == trace::FunctionKind::kPython || kind == trace::FunctionKind::kPythonLibrary;
}

Style Recording::style(FunctionId function) const {
  if (is_python(function)) return Style::kPython;
  return scope_.filters()[index_of(function)].is_event ? Style::kEvent : Style::kPlain;
}

Captured capture(const std::function<void(Output&)>& view) {
  const UniqueFd file(::memfd_create("mixtrace-view", MFD_CLOEXEC));
  if (!file) throw Error("cannot make room for the text", errno_text(errno));
  Output out(file.get(), {.interactive = true});
  Captured captured{.messages = log::collect([&] { view(out); })};
  out.finish();
  captured.text.resize(::lseek(file.get(), 0, SEEK_CUR));
  if (::pread(file.get(), captured.text.data(), captured.text.size(), 0) < 0) {
    throw Error("cannot read the text back", errno_text(errno));
  }
  return captured;
}

}  // namespace mixtrace::views::tui
