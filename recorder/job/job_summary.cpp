#include "recorder/job/job_summary.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <sstream>

#include "trace/input_file.h"
#include "trace/job/layout.h"
#include "trace/limits.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kMostWarnings = 20;

std::string notes_of(const std::string& job) { return job + "/" + trace::kFinishedDirectory; }

void visit_numbers(auto& note, const auto& visit) {
  auto& figures = note.figures;
  visit(note.rank_count, figures.hooked, figures.pruned, figures.skipped, figures.library_calls,
        figures.calls, figures.bytes, figures.dropped_oldest, figures.stopped_early,
        figures.was_removed, note.is_cut);
}

std::optional<RankNote> read_note(const std::string& job, std::int32_t rank) {
  std::istringstream text(
      trace::read_prefix(fmt::format("{}/{}", notes_of(job), rank), trace::kMaxTextSize));
  RankNote note;
  visit_numbers(note, [&](auto&... numbers) { (text >> ... >> numbers); });
  if (!std::getline(text.ignore(1), note.emptiness)) return std::nullopt;
  for (std::string line; std::getline(text, line);) note.warnings.push_back(line);
  return note;
}

void add_figures(const Figures& more, Figures& sum) {
  for (const auto field :
       {&Figures::hooked, &Figures::pruned, &Figures::skipped, &Figures::library_calls}) {
    sum.*field = std::max(sum.*field, more.*field);
  }
  sum.calls += more.calls;
  sum.bytes += more.bytes;
  sum.dropped_oldest |= more.dropped_oldest;
  sum.stopped_early |= more.stopped_early;
  sum.was_removed |= more.was_removed;
}

}  // namespace

void leave_note(const std::string& job, std::int32_t rank, const RankNote& note) {
  std::string text;
  visit_numbers(note,
                [&](const auto&... numbers) { ((text += fmt::format(" {:d}", numbers)), ...); });
  text += '\n' + printable(note.emptiness) + '\n';
  for (const std::string& warning : note.warnings) text += printable(warning) + '\n';

  ::mkdir(notes_of(job).c_str(), 0777);
  const std::string path = fmt::format("{}/{}", notes_of(job), rank), draft = path + ".new";
  bool written = false;
  if (const UniqueFd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      file) {
    written = write_all(file.get(), text);
  }
  if (written && std::rename(draft.c_str(), path.c_str()) == 0) return;
  // The disk may be full. Then nobody else can say these.
  for (const std::string& warning : note.warnings) log::warn(warning);
}

JobProgress look_at(const std::vector<std::string>& jobs) {
  JobProgress progress;
  for (auto job = jobs.begin(); job != jobs.end() && progress.all_finished; ++job) {
    const std::vector<std::int32_t> ranks = trace::list_numbered(*job, trace::kRankPrefix);
    for (const std::int32_t rank : ranks) progress.started.add(rank);
    progress.all_finished = trace::list_numbered(notes_of(*job), "").size() >= ranks.size();
  }
  return progress;
}

bool take_the_floor(const std::string& job, const std::string& topic) {
  ::mkdir(notes_of(job).c_str(), 0777);
  const std::string path = notes_of(job) + "/" + topic;
  return bool{UniqueFd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))};
}

JobSummary add_up(const std::vector<std::string>& jobs) {
  JobSummary summary;
  std::vector<std::pair<std::string, trace::RankSet>> warnings;
  const auto add_warning = [&](const std::string& text, std::int32_t rank) {
    auto known = std::find_if(warnings.begin(), warnings.end(),
                              [&](const auto& warning) { return warning.first == text; });
    if (known == warnings.end() && warnings.size() == kMostWarnings) return;
    if (known == warnings.end()) known = warnings.insert(known, {text, {}});
    known->second.add(rank);
  };
  std::string emptiness;
  for (const std::string& job : jobs) {
    for (const std::int32_t rank : trace::list_numbered(job, trace::kRankPrefix)) {
      summary.ranks.add(rank);
      const std::optional<RankNote> note = read_note(job, rank);
      if (!note) {
        add_warning("the recorder has not finished, so the totals lack its calls", rank);
        continue;
      }
      summary.rank_count = std::max(summary.rank_count, note->rank_count);
      add_figures(note->figures, summary.figures);
      summary.is_cut |= note->is_cut;
      for (const std::string& warning : note->warnings) add_warning(warning, rank);
      if (emptiness.empty()) emptiness = note->emptiness;
    }
  }
  for (const auto& [text, ranks] : warnings) {
    summary.warnings.push_back(
        ranks.size() == summary.ranks.size() ? text : ranks.in_words() + ": " + text);
  }
  if (summary.figures.calls == 0 && !emptiness.empty()) summary.warnings.push_back(emptiness);
  return summary;
}

}  // namespace mixtrace::recorder
