// dump --html: one page that holds its data, styles and scripts.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "analysis/waits/selected_calls.h"
#include "trace/text_fields.h"
#include "utils/files.h"
#include "utils/parallel.h"
#include "utils/text.h"
#include "utils/version.h"
#include "views/common/caveats.h"
#include "views/common/escape.h"
#include "views/common/format.h"
#include "views/common/mpi_words.h"
#include "views/export/viewers.h"
#include "views/html/page_data.h"
#include "views/html/page_text.h"
#include "views/text/job_info.h"

namespace mixtrace::views {
namespace html {
namespace {

// Mail makes a file a third larger, and many servers stop at 10 MB.
constexpr std::size_t kMostDataBytes = 7'000'000;
constexpr std::size_t kMostRanksWithFlames = 16;
constexpr std::size_t kMostCaveats = 40, kLongestCaveat = 1'000;
constexpr std::size_t kMostCrashes = 4, kMostCrashLines = 60;

trace::RankSet selected_ranks(const trace::Metadata& metadata) {
  trace::RankSet ranks;
  for (const trace::Rank& rank : metadata.ranks) {
    if (rank.selected) ranks.add(rank.number);
  }
  return ranks;
}

void add_flames_by_rank(Findings& findings, analysis::Selection selection, unsigned workers) {
  std::map<std::int32_t, std::vector<std::int32_t>> tids;
  std::map<std::int32_t, std::int32_t> rank_of_tid;
  for (const analysis::Task& task : findings.scope.tasks()) {
    tids[task.rank].push_back(task.tid);
    // A rank is chosen by its threads, which fails if those of two hosts have one id.
    if (rank_of_tid.try_emplace(task.tid, task.rank).first->second != task.rank) return;
  }
  tids.erase(trace::kNoRank);
  if (tids.size() > kMostRanksWithFlames) return;
  for (auto& [rank, own] : tids) {
    selection.tids = std::move(own);
    const analysis::Scope scope(findings.scope.reader(), selection);
    findings.flames_by_rank[rank] = make_flame(scope, findings.names, kMostFramesOfRank, workers);
  }
}

// From the first topic that weighs calls. Weights have no times, so a time range leaves none.
Flame flame_of_bytes(Topics topics, const analysis::Scope& scope, analysis::FunctionNames& names) {
  for (const Topic* topic : topics_in(topics, scope.reader())) {
    if (topic->weigh == nullptr || scope.has_range()) continue;
    return whole_flame(sum_trees(topic->weigh({scope, names}), names));
  }
  return whole_flame({});
}

Shown what_is_shown(const Findings& findings) {
  Shown shown{.sums = true};
  for (const analysis::FunctionRow& row : findings.functions) shown.add(row.statistics);
  return shown;
}

// By the user, and by more than -t. Scope::hides_calls() also counts what the recording asks for.
bool is_filtered(const analysis::Selection& selection) {
  return !selection.rules.empty() || !selection.tids.empty() || selection.range ||
         selection.max_depth < protocol::kLargestMaxDepth || selection.min_size > 0 ||
         selection.min_cpu_time > 0 || selection.kernel_only || !selection.library_calls ||
         !selection.starts_tracing || !selection.events || !selection.scheduler_events ||
         !selection.preemptions;
}

// The page travels without the messages that the command printed, so it repeats them.
std::vector<std::string> list_caveats(const Findings& findings, const DumpConfig& config) {
  std::vector<std::string> caveats = findings.scope.reader().gaps();
  for (std::string& note : notes_on_view(findings.scope, what_is_shown(findings))) {
    caveats.push_back(std::move(note));
  }
  if (is_filtered(config.selection)) {
    caveats.emplace_back("filters leave out some of the recorded calls");
  }
  if (!findings.messages.logs.empty()) {
    for (std::string& gap : message_gaps(findings.messages)) caveats.push_back(std::move(gap));
    if (std::string gap = clock_gap(findings.messages); !gap.empty()) caveats.push_back(gap);
    if (std::string gap = selection_gap(findings.scope); !gap.empty()) caveats.push_back(gap);
  }
  if (caveats.size() > kMostCaveats) {
    caveats[kMostCaveats] = fmt::format("and {} more", caveats.size() - kMostCaveats);
    caveats.resize(kMostCaveats + 1);
  }
  return caveats;
}

void write_facts(Json& json, const Findings& findings, const DumpConfig& config) {
  const trace::Metadata& metadata = findings.scope.metadata();
  const trace::RecordingStart& start = metadata.start;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) json.row(name, Json::Text{value, kLongestCaveat});
  };
  add("Command", start.command_line);
  add("Recorded", start.date);
  add("Exit status", exit_status(metadata.end));
  add("Ranks", selected_ranks(metadata).text());
  add("Host", start.system.hostname);
  add("CPU", start.system.cpu);
  add("Note", metadata.user_note.substr(0, metadata.user_note.find_last_not_of('\n') + 1));
  add("Data", config.directory);
}

void write_crash_lines(Json& json, std::string_view rest) {
  for (std::size_t count = 0; count < kMostCrashLines && !rest.empty(); count++)
    json.value(trace::take_until(rest, '\n'));
  if (!rest.empty()) json.value("…");
}

std::string data_json(Draft draft, const DumpConfig& config) {
  const Findings& findings = draft.findings();
  const trace::Metadata& metadata = findings.scope.metadata();
  Json json;
  json.object([&] {
    json.field("version", version());
    json.field("program", file_name(metadata.start.executable));
    json.field("ranks", selected_ranks(metadata).size());
    json.key("facts").table({"name", "value"}, [&] { write_facts(json, findings, config); });
    json.key("caveats").list([&] {
      for (const std::string& caveat : findings.caveats)
        json.value(Json::Text{caveat, kLongestCaveat});
    });
    json.field("crashCount", metadata.crash_reports.size());
    json.key("crashes").list([&] {
      for (std::size_t at = 0; at < std::min(metadata.crash_reports.size(), kMostCrashes); at++) {
        json.list([&] { write_crash_lines(json, metadata.crash_reports[at]); });
      }
    });
    json.key("flames").list([&] { write_flames(draft, json); });
    json.key("functions").object([&] { write_functions(draft, json); });
    json.key("timeline").object([&] { write_timeline(draft, json); });
    json.key("imbalance").object([&] { write_imbalance(draft, json); });
    json.key("matrix").object([&] { write_matrix(draft, json); });
    json.key("waiting").object([&] { write_waits(draft, json); });
    json.key("topics").list([&] { write_topics(draft, json); });
    json.key("listings").object([&] { write_listings(draft, json); });
    json.key("topicLanes").object([&] { write_topic_lanes(draft, json); });
    draft.write_names(json.key("names"));
  });
  return json.finish();
}

// How long the data gets depends on the names in it, so this tries with less and less.
std::string data_that_fits(const Findings& findings, const DumpConfig& config) {
  for (std::size_t divisor = 1;; divisor *= 2) {
    std::string json = data_json(Draft(findings, divisor), config);
    if (json.size() <= kMostDataBytes || divisor > kMostSlices) return json;
  }
}

}  // namespace
}  // namespace html

void dump_html(const trace::Reader& reader, const DumpConfig& config, Output& out) {
  using analysis::Detail;
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  const unsigned workers = usable_cpus();
  html::Findings findings{
      .scope = scope,
      .names = names,
      .functions = analysis::report_functions(scope, names, Detail::kSpreads, workers),
      .flame = html::make_flame(scope, names, html::kMostFrames, workers),
      .memory_flame = html::flame_of_bytes(config.topics, scope, names),
      .overview = analysis::make_overview(scope, html::kMostLanes, html::kMostSlices, workers),
      .messages = analysis::read_messages(reader)};
  if (html::selected_ranks(scope.metadata()).size() > 1) {
    findings.imbalance = analysis::report_ranks(scope, names, analysis::RankTime::kSelf, workers);
    html::add_flames_by_rank(findings, config.selection, workers);
  }
  const analysis::SelectedCalls selected(scope, findings.messages);
  std::vector<std::string> refusals;
  const auto can_tell = [&](analysis::SelectedCalls::Subject subject) {
    const std::optional<Error> error = refuse_selection(scope, selected, subject);
    if (error) refusals.emplace_back(error->what());
    return !error;
  };
  if (can_tell(analysis::SelectedCalls::Subject::kMessages))
    findings.traffic = analysis::sum_traffic(findings.messages, selected);
  if (findings.messages.logs.size() > 1 && can_tell(analysis::SelectedCalls::Subject::kWaits)) {
    findings.waits = analysis::report_waits(scope, findings.messages, selected);
  }
  findings.topics = html::find_topics(config.topics, scope, names, findings.overview);
  findings.listings = html::find_listings(scope, names, workers);
  findings.caveats = html::list_caveats(findings, config);
  findings.caveats.insert(findings.caveats.begin(), refusals.begin(), refusals.end());

  constexpr std::size_t kLongestTitle = 255;
  out.write(html::kBeforeTitle);
  out.write(html_text(file_name(scope.metadata().start.executable).substr(0, kLongestTitle)));
  out.write(html::kBeforeData);
  out.write(html::data_that_fits(findings, config));
  out.write(html::kAfterData);
  finish_view(scope, html::what_is_shown(findings), out);
}

}  // namespace mixtrace::views
