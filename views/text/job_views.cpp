#include "views/text/job_views.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "analysis/rank_report.h"
#include "utils/parallel.h"
#include "utils/text.h"
#include "views/text/caveats.h"
#include "views/text/fields.h"
#include "views/text/format.h"

namespace mixtrace::views {
namespace {

using analysis::RankRow;
using trace::Rank;
using trace::RankSet;

// Beyond this many, ranks of one host and fate share a line.
constexpr std::size_t kMostRankLines = 64;
constexpr std::size_t kMostCrashReports = 4;

struct SortKey {
  std::string_view name;
  trace::Nanos (*value)(const RankRow&) = nullptr;  // Null for the name.
};

constexpr SortKey kSortKeys[] = {
    {"imbalance", [](const RankRow& row) { return row.max - row.mean; }},
    {"min", [](const RankRow& row) { return row.min; }},
    {"mean", [](const RankRow& row) { return row.mean; }},
    {"max", [](const RankRow& row) { return row.max; }},
    {"total", [](const RankRow& row) { return row.sum; }},
    {"func"},
};

std::vector<SortKey> choose_sort_keys(const ReportConfig& config) {
  std::vector<SortKey> keys;
  for (const std::string& option : config.sort_keys) {
    for (const std::string& word : split_words(option)) {
      const auto* key = std::find_if(std::begin(kSortKeys), std::end(kSortKeys),
                                     [&](const SortKey& known) { return known.name == word; });
      if (key == std::end(kSortKeys)) {
        std::string remedy = "use some of";
        for (const SortKey& valid : kSortKeys) (remedy += ' ') += valid.name;
        throw SortKeyError("bad value for -s", "--ranks has no sort key '" + word + "'", remedy);
      }
      keys.push_back(*key);
    }
  }
  if (keys.empty()) keys = {kSortKeys[0], kSortKeys[3]};
  return keys;
}

// Keys in order of first appearance, each with its ranks.
template <typename Key>
class RankGroups {
 public:
  void add(const Key& key, const Rank& rank) {
    const auto [entry, is_new] = index_.try_emplace(key, groups_.size());
    if (is_new) groups_.push_back({key, &rank, {}});
    groups_[entry->second].ranks.add(rank.number);
  }
  auto begin() const { return groups_.begin(); }
  auto end() const { return groups_.end(); }

 private:
  struct Group {
    Key key;
    const Rank* first;
    RankSet ranks;
  };
  std::map<Key, std::size_t> index_;
  std::vector<Group> groups_;
};

std::string seconds_with_sign(std::int64_t time) {
  const std::uint64_t size = time < 0 ? 0 - static_cast<std::uint64_t>(time) : time;
  return fmt::format("{}{}.{:09} s", time < 0 ? '-' : '+', size / 1'000'000'000,
                     size % 1'000'000'000);
}

std::string describe_clock(const trace::ClockCorrection& clock) {
  if (!clock.error_bound) return "clock unsynchronised";
  const std::int64_t offset = clock.points.empty() ? 0 : clock.points.front().offset;
  std::string text = fmt::format("clock offset {}, error bound {} ns", seconds_with_sign(offset),
                                 *clock.error_bound);
  if (!clock.points.empty() && clock.points.back().offset != offset) {
    text += ", drifting to " + seconds_with_sign(clock.points.back().offset);
  }
  return text;
}

void describe_hosts(const trace::Metadata& metadata, JobDescription& job) {
  RankSet present, all;
  RankGroups<std::vector<std::string>> hosts;
  for (const Rank& rank : metadata.ranks) {
    present.add(rank.number);
    if (rank.start.rank_count > 0) all.add(0, rank.start.rank_count - 1);
    const trace::SystemInfo& system = rank.start.system;
    if (rank.selected) hosts.add({system.hostname, system.boot_id, system.time_namespace}, rank);
  }
  job.lines.emplace_back("number of ranks", std::to_string(present.size()));
  job.lines.emplace_back("ranks not recorded", all.without(present).text());
  for (const auto& host : hosts) {
    job.lines.emplace_back("host " + host.key.front(),
                           host.ranks.in_words() + "; " + describe_clock(host.first->clock));
  }
}

void describe_fates(const trace::Metadata& metadata, const RankSet& aborted, JobDescription& job) {
  const auto count = std::count_if(metadata.ranks.begin(), metadata.ranks.end(),
                                   [](const Rank& rank) { return rank.selected; });
  RankGroups<std::pair<std::string, std::int32_t>> fates;
  for (const Rank& rank : metadata.ranks) {
    if (!rank.selected) continue;
    fates.add({fmt::format("on {}, {}{}", rank.start.system.hostname,
                           aborted.contains(rank.number) ? "called MPI_Abort, " : "",
                           exit_status(rank.end)),
               static_cast<std::size_t>(count) > kMostRankLines ? 0 : rank.number},
              rank);
  }
  for (const auto& fate : fates) job.lines.emplace_back(fate.ranks.in_words(), fate.key.first);
}

// When one rank fails, the launcher ends all others, and their stacks are shown in groups.
bool was_ended_from_outside(const Rank& rank) {
  const int status = rank.end ? rank.end->wait_status.value_or(0) : 0;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
}

void describe_crashes(const trace::Metadata& metadata, JobDescription& job) {
  std::size_t shown = 0;
  RankSet others;
  for (const Rank& rank : metadata.ranks) {
    if (rank.crash_reports.empty() || was_ended_from_outside(rank)) continue;
    if (shown++ >= kMostCrashReports) {
      others.add(rank.number);
      continue;
    }
    for (const std::string& text : rank.crash_reports) {
      job.sections.emplace_back(fmt::format("crash report of rank {}", rank.number), text);
    }
  }
  if (others.empty()) return;
  job.sections.emplace_back("more crash reports",
                            others.in_words() + "; choose among them with --rank");
}

bool is_abort(std::string_view name) {
  return name == "MPI_Abort" || name == "PMPI_Abort" || name.starts_with("mpi_abort_");
}

}  // namespace

void validate_rank_report(const ReportConfig& config) {
  if (config.by_task || config.fields) {
    throw Error("cannot make the report",
                fmt::format("--ranks and {} exclude each other", config.by_task ? "--task" : "-f"),
                "leave one out");
  }
  choose_sort_keys(config);
}

void report_by_rank(const trace::Reader& reader, const ReportConfig& config, Output& out) {
  validate_rank_report(config);
  const std::vector<SortKey> keys = choose_sort_keys(config);
  const analysis::Scope scope(reader, config.selection);
  analysis::FunctionNames names(scope.metadata(), scope.demangle());
  std::vector<RankRow> rows = report_ranks(
      scope, names, config.avg_self ? analysis::RankTime::kSelf : analysis::RankTime::kTotal,
      usable_cpus());
  std::sort(rows.begin(), rows.end(), [&](const RankRow& a, const RankRow& b) {
    for (auto key = keys.begin(); key != keys.end() && key->value != nullptr; ++key) {
      if (key->value(a) != key->value(b)) return key->value(a) > key->value(b);
    }
    return names.of(a.function) < names.of(b.function);
  });

  RowTable table({{"imbalance_ns", "Imbalance", RowTable::kDuration},
                  {"min_ns", "Min", RowTable::kDuration},
                  {"mean_ns", "Mean", RowTable::kDuration},
                  {"max_ns", "Max", RowTable::kDuration},
                  {"min_rank", "Min rank"},
                  {"max_rank", "Max rank"},
                  {"ranks", "Ranks"},
                  {"function", "Function", RowTable::kText}});
  Shown shown{.sums = true};
  for (const RankRow& row : rows) {
    table.add({row.max - row.mean, row.min, row.mean, row.max,
               row.min_rank == trace::kNoRank ? RowTable::Value() : row.min_rank, row.max_rank,
               row.ranks, std::string(names.of(row.function))});
    shown.estimated_exits += row.estimated;
  }
  table.print(config.format, out);
  finish_view(scope, shown, out);
}

JobDescription describe_job(const trace::Reader& reader) {
  const trace::Metadata& metadata = reader.metadata();
  analysis::FunctionNames names(metadata, analysis::Scope(reader, {}).demangle());
  RankSet aborted;
  std::string stacks;
  for (const analysis::StackGroup& group : group_final_stacks(reader, names, usable_cpus())) {
    stacks += fmt::format("{}{}:\n", group.ranks.in_words(),
                          group.is_first_thread ? "" : ", in another thread");
    for (std::size_t level = group.calls.size(); level-- > 0;) {
      const std::string_view name = names.of(group.calls[level]);
      stacks += fmt::format("  [{}] {}\n", level, printable(name));
      if (is_abort(name)) aborted.add_all(group.ranks);
    }
  }

  JobDescription job;
  describe_hosts(metadata, job);
  describe_fates(metadata, aborted, job);
  if (!stacks.empty()) job.sections.emplace_back("final stacks", stacks);
  describe_crashes(metadata, job);
  return job;
}

std::string exit_status(const std::optional<trace::RecordingEnd>& end) {
  if (!end) return "unknown: the recording was cut short, or is still going on";
  if (end->finished_by_trigger) return "terminated by finish trigger";
  if (!end->wait_status) return "unknown: the recording ended before the program";
  const int status = *end->wait_status;
  if (WIFEXITED(status)) return fmt::format("exited with code: {}", WEXITSTATUS(status));
  if (!WIFSIGNALED(status)) return fmt::format("unknown exit status: {}", status);
  return fmt::format("terminated by signal: {} ({})", WTERMSIG(status),
                     ::strsignal(WTERMSIG(status)));
}

}  // namespace mixtrace::views
