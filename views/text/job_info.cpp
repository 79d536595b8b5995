#include "views/text/job_info.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "analysis/rank_report.h"
#include "utils/parallel.h"
#include "utils/text.h"

namespace mixtrace::views {
namespace {

using trace::Rank;
using trace::RankSet;

// Beyond this many, ranks of one host and fate share a line.
constexpr std::size_t kMostRankLines = 64;
constexpr std::size_t kMostCrashReports = 4;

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
