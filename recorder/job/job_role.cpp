#include "recorder/job/job_role.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "recorder/job/handover.h"
#include "recorder/system/connection.h"
#include "recorder/system/limits.h"
#include "trace/job/claim.h"
#include "trace/writer.h"
#include "utils/environment.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

// MPI_Init holds each rank until all have started, but other programs may end before that.
constexpr auto kTimeForLateRanks = 500ms;
constexpr auto kPollPeriod = 25ms;

std::optional<RankEnvironment> rank_of(const Config& config, const Program& program) {
  if (program.is_launcher) return std::nullopt;
  std::optional<RankEnvironment> rank = find_rank_environment(config.kept_pid);
  if (config.outer) {
    if (!rank) rank.emplace();
    rank->identity.run = config.outer->run;
    rank->is_unique = true;
  } else if (rank && rank->count == 1) {
    // srun is also how any lone program gets onto a node, and a lone rank races with nobody.
    if (rank->launcher == RankEnvironment::kSlurm) return std::nullopt;
    rank->is_unique = false;
  }
  if (rank && !rank->is_unique) rank->identity.run += fmt::format(" of {}", rank->count);
  return rank;
}

// Slurm, PBS Pro, Torque, Grid Engine, LSF and GNU parallel.
trace::ArrayTask own_array_task(const Config& config) {
  constexpr std::pair<const char*, const char*> kVariables[] = {
      {"SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"},
      {"PBS_ARRAY_ID", "PBS_ARRAY_INDEX"},
      {"PBS_JOBID", "PBS_ARRAYID"},
      {"JOB_ID", "SGE_TASK_ID"},
      {"LSB_JOBID", "LSB_JOBINDEX"},
      {"PARALLEL_PID", "PARALLEL_SEQ"}};
  for (const auto& [array, task] : kVariables) {
    const std::string id = variable(array);
    if (!config.is_sent && !id.empty() && !variable(task).empty())
      return {id.substr(0, id.find('[')), variable(task)};
  }
  return {};
}

// Our own options, without the program's.
std::vector<std::string> own_words(const Config& config) {
  std::vector<std::string> words = config.words;
  if (words.size() > config.command.size() &&
      std::equal(config.command.rbegin(), config.command.rend(), words.rbegin())) {
    words.resize(words.size() - config.command.size());
  }
  return words;
}

}  // namespace

JobRole::JobRole(const Config& config, const Program& program)
    : config_(config),
      program_(program),
      rank_(rank_of(config, program)),
      directory_(config.directory) {
  if (rank_) shield_.emplace();
  run_ = rank_ ? rank_->identity.run : "record " + random_name();
}

trace::RecordingStart JobRole::with_rank(trace::RecordingStart start) const {
  if (rank_) {
    start.rank = rank_->rank;
    start.rank_count = rank_->count;
  }
  return start;
}

std::string JobRole::expanded_directory() const {
  utsname names{};
  ::uname(&names);
  const std::string directory =
      trace::expand_pattern(directory_, rank_ ? rank_->rank : 0, names.nodename);
  return config_.outer ? (fs::path(config_.outer->working_directory) / directory).string()
                       : directory;
}

std::string JobRole::prepare_directory() {
  job_ = expanded_directory();
  if (std::error_code ignored; trace::is_pattern(directory_)) {
    fs::create_directories(fs::path(job_).parent_path(), ignored);
  }
  trace::Claim claim{.directory = job_, .array_task = own_array_task(config_)};
  std::string top;
  if (rank_) {
    claim.identity = rank_->identity;
    claim.is_unique = rank_->is_unique;
    claim.rank = rank_->rank;
    claim.driver = config_.outer ? config_.outer->fingerprint : "";
    top = job_ = trace::claim_rank(claim);
    if (top != claim.directory && trace::number_in_name(file_name(top), trace::kLaunchPrefix))
      top = fs::path(top).parent_path();
  } else {
    trace::ClaimedDirectory claimed = trace::claim_directory(claim);
    top = job_ = claimed.path;
    directory_lock_ = std::move(claimed.lock);
  }
  if (std::error_code ignored;
      !top.ends_with(".old") && !fs::equivalent(top, claim.directory, ignored)) {
    if (!rank_ || rank_->rank == 0) {
      log::warn(fmt::format("{} is taken by a run that goes with this one, so this trace is in {}",
                            claim.directory, top));
    }
    directory_ = top;
  }
  return rank_ ? trace::rank_directory(job_, rank_->rank) : job_;
}

// A launcher's ranks may have other limits than we, and know how many they are.
void JobRole::warn_of_tight_limits() const {
  if (program_.is_launcher) return;
  for (const TightLimit& limit : tight_limits(rank_ ? std::max(rank_->local_count, 1) : 1)) {
    if (!rank_ || take_the_floor(job_, limit.name)) log::warn(limit.warning);
  }
}

Invocation JobRole::invocation() {
  Invocation invocation{.arguments = config_.command, .is_traced = !program_.is_launcher};
  if (rank_) return invocation;
  trace::note_array_task(job_, own_array_task(config_));
  directory_lock_.reset();
  std::error_code ignored;
  invocation.handover =
      encode_handover({.outer = {run_, trace::fingerprint_of(job_), fs::current_path(ignored)},
                       .directory = directory_,
                       .command_line = config_.command_line,
                       .words = own_words(config_)});
  if (program_.is_launcher) {
    invocation.arguments =
        with_forwarding(config_.command, program_.real_path, invocation.variables);
  }
  return invocation;
}

void JobRole::program_started(int pid) {
  if (shield_) shield_->raise(pid);
}

std::vector<std::string> JobRole::directories_of_launch(std::int32_t launch) const {
  std::vector<std::string> jobs = trace::is_pattern(directory_) ? trace::match_pattern(directory_)
                                                                : std::vector{expanded_directory()};
  for (std::string& job : jobs) job = trace::launch_directory(job, launch);
  std::erase_if(jobs, [&](const std::string& job) {
    const auto identity = trace::read_job_file(job);
    return !identity || identity->run != run_;
  });
  return jobs;
}

void JobRole::print(const JobSummary& summary, const std::string& directory) const {
  for (const std::string& warning : summary.warnings) log::warn(warning);
  if (config_.quiet) return;
  const std::uint64_t count = summary.ranks.size();
  const std::string ranks =
      count >= static_cast<std::uint64_t>(summary.rank_count)
          ? count_of(count, "rank")
          : fmt::format("{} of {}", summary.ranks.in_words(), summary.rank_count);
  const std::vector<std::string> lines = summarise(summary.figures, directory, config_);
  log::note(ranks + ": " + lines.front());
  for (std::size_t index = 1; index < lines.size(); index++) log::note(lines[index]);
}

void JobRole::conclude_as_rank(const RankNote& note) const {
  // Another run may have moved the job aside, and must not find our note among its own.
  const auto identity = trace::read_job_file(job_);
  if (!identity || identity->run != run_) {
    for (const std::string& warning : note.warnings) log::warn(warning);
    if (!identity) {
      return log::warn(fmt::format(
          "{} was deleted or moved while rank {} was recorded; leave it alone until the job ends",
          job_, rank_->rank));
    }
    return log::warn(fmt::format("another run has begun in {}, so rank {} is now in {}.old",
                                 directory_, rank_->rank, directory_));
  }
  leave_note(job_, rank_->rank, note);
  if (config_.outer) return;

  const bool is_later = job_ != expanded_directory();
  const std::int32_t launch =
      is_later ? trace::number_in_name(file_name(job_), trace::kLaunchPrefix).value_or(1) : 1;
  const auto deadline =
      std::chrono::steady_clock::now() + (config_.quiet ? 0ms : kTimeForLateRanks);
  std::vector<std::string> jobs;
  JobProgress progress;
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    jobs = directories_of_launch(launch);
    if (jobs.empty()) jobs = {job_};
    progress = look_at(jobs);
    if (!progress.all_finished) return;
    if (progress.started.size() >= static_cast<std::uint64_t>(rank_->count) ||
        std::chrono::steady_clock::now() >= deadline) {
      break;
    }
  }
  if (!take_the_floor(jobs.front(), "summary")) return;

  const JobSummary summary = add_up(jobs);
  // All of this host's ranks and not the first: a disk of its own, and another host speaks.
  if (trace::is_pattern(directory_) && !progress.started.contains(0) && rank_->local_count > 0 &&
      progress.started.size() == static_cast<std::uint64_t>(rank_->local_count)) {
    for (const std::string& warning : summary.warnings) log::warn(warning);
    return;
  }
  print(summary, is_later && launch == 1 ? job_ : trace::launch_directory(directory_, launch));
}

bool JobRole::conclude_outside(const RankNote& note) const {
  bool is_cut = note.is_cut;
  for (const std::string& warning : note.warnings) log::warn(warning);
  std::int32_t launch = 1;
  for (std::vector<std::string> jobs; !(jobs = directories_of_launch(launch)).empty(); launch++) {
    // A launcher that kills its ranks need not wait for their recorders.
    const auto deadline = std::chrono::steady_clock::now() + 4 * kTimeForLateRanks;
    while (!look_at(jobs).all_finished && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kPollPeriod);
    }
    const JobSummary summary = add_up(jobs);
    if (summary.ranks.size() < static_cast<std::uint64_t>(summary.rank_count)) {
      log::warn(
          "some ranks are missing; if they wrote to disks of their own, join those with `mixtrace "
          "merge`, and else put `mixtrace record` after the launcher's options");
    }
    print(summary, trace::launch_directory(directory_, launch));
    is_cut |= summary.is_cut;
  }
  if (launch == 1) conclude_without_ranks(note);
  return is_cut;
}

void JobRole::conclude_without_ranks(const RankNote& note) const {
  if (program_.is_launcher) {
    if (config_.is_sent) return;
    log::warn(
        "no rank has recorded here; if the job ran, put `mixtrace record` after the launcher's "
        "options, where it can tell why");
    return;
  }
  if (!note.emptiness.empty()) log::warn(note.emptiness);
  if (config_.quiet) return;
  for (const std::string& line : summarise(note.figures, job_, config_)) log::note(line);
}

bool JobRole::conclude(RankNote note) const {
  if (!rank_) return conclude_outside(note);
  note.rank_count = rank_->count;
  conclude_as_rank(note);
  return false;
}

}  // namespace mixtrace::recorder
