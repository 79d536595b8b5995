#include "trace/job/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/claim.h"
#include "trace/job/directory.h"
#include "trace/job/layout.h"
#include "trace/native/format.h"
#include "trace/native/info_file.h"
#include "trace/writer.h"

namespace mixtrace::trace {
namespace {

namespace fs = std::filesystem;

RecordingStart start_of(const std::string& directory) {
  if (format_of(directory) != Format::kNative) return {};
  const std::string text = read_prefix(directory + "/" + native::kInfoFile, native::kMaxInfoSize);
  return native::decode_info(text, directory).start;
}

bool lies_in(const fs::path& path, const fs::path& directory) {
  const std::string inner = fs::weakly_canonical(fs::absolute(path)).string() + '/';
  return inner.starts_with((fs::weakly_canonical(fs::absolute(directory)) / "").string());
}

void copy_files(const fs::path& from, const fs::path& to) {
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    if (!entry.is_regular_file() || entry.path().filename() == kJobFile) continue;
    fs::copy_file(entry.path(), to / entry.path().filename(), fs::copy_options::skip_existing);
  }
}

class Merger {
 public:
  explicit Merger(bool allow_different_runs) : allow_different_runs_(allow_different_runs) {}

  void add_source(const std::string& source) {
    if (is_job(source)) {
      add_job(source, 1);
      if (driver_.empty() && format_of(source) == Format::kNative) driver_ = source;
      for (const std::int32_t launch : list_numbered(source, kLaunchPrefix)) {
        add_job(launch_directory(source, launch), launch);
      }
    } else if (const std::int32_t rank = start_of(source).rank; rank >= 0) {
      add_identity(source, read_job_file(source + "/.."), launches_[1]);
      add_rank(source, rank, launches_[1]);
    } else {
      throw DirectoryError("cannot merge " + source,
                           list_directory(source) ? "it holds no MPI rank" : errno_text(errno),
                           "name the directories that `record` wrote under an MPI launcher");
    }
  }

  Merged write(const std::string& target) {
    if (!driver_.empty() && format_of(target) != Format::kNative) copy_files(driver_, target);
    for (const auto& [number, launch] : launches_) {
      const std::string job = launch_directory(target, number);
      fs::create_directory(job);
      if (!is_job(job) && !create_job_file(job, launch.identity.value_or(JobIdentity{}))) {
        throw DirectoryError("cannot write in " + job, errno_text(errno), "choose another with -d");
      }
      for (const auto& [rank, source] : launch.ranks) copy_rank(source, rank_directory(job, rank));
    }
    Merged merged;
    for (const auto& [rank, source] : launches_[1].ranks) {
      merged.ranks.add(rank);
      if (merged.rank_count == 0) merged.rank_count = start_of(source).rank_count;
    }
    return merged;
  }

 private:
  struct Launch {
    std::optional<JobIdentity> identity;
    std::string witness;  // The source that has it.
    std::map<std::int32_t, std::string> ranks;
  };

  void add_job(const std::string& job, std::int32_t number) {
    Launch& launch = launches_[number];
    add_identity(job, read_job_file(job), launch);
    for (const std::int32_t rank : list_numbered(job, kRankPrefix)) {
      add_rank(rank_directory(job, rank), rank, launch);
    }
  }

  void add_identity(const std::string& source, const std::optional<JobIdentity>& identity,
                    Launch& launch) const {
    if (!launch.identity) {
      launch.identity = identity;
      launch.witness = source;
    } else if (identity && identity != launch.identity && !allow_different_runs_) {
      throw DirectoryError("cannot merge " + source, "it is of another run than " + launch.witness,
                           "leave the stale one out, or add --force");
    }
  }

  static void add_rank(const std::string& source, std::int32_t rank, Launch& launch) {
    const auto [entry, is_new] = launch.ranks.try_emplace(rank, source);
    if (is_new || fingerprint_of(source) == fingerprint_of(entry->second)) return;
    throw DirectoryError("cannot merge " + source,
                         fmt::format("{} is another recording of rank {}", entry->second, rank),
                         "leave one of them out");
  }

  // A rank is there whole or not at all.
  static void copy_rank(const std::string& source, const std::string& place) {
    if (fs::exists(place)) return;
    const std::string draft = place + ".new";
    fs::remove_all(draft);
    try {
      fs::create_directory(draft);
      copy_files(source, draft);
      fs::rename(draft, place);
    } catch (const fs::filesystem_error&) {
      std::error_code ignored;
      fs::remove_all(draft, ignored);
      throw;
    }
  }

  const bool allow_different_runs_;
  std::map<std::int32_t, Launch> launches_;
  std::string driver_;
};

}  // namespace

Merged merge_jobs(const std::vector<std::string>& sources, const std::string& target,
                  bool allow_different_runs) try {
  std::vector<std::string> directories;
  for (const std::string& source : sources) {
    std::vector<std::string> matches;
    if (is_pattern(source) && !fs::exists(source)) matches = match_pattern(source);
    if (matches.empty()) matches = {source};
    directories.insert(directories.end(), matches.begin(), matches.end());
  }
  Merger merger(allow_different_runs);
  for (const std::string& directory : directories) merger.add_source(directory);

  const bool grows =
      is_job(target) && std::any_of(directories.begin(), directories.end(),
                                    [&](const auto& path) { return fs::equivalent(path, target); });
  if (!grows) {
    for (const std::string& directory : directories) {
      if (lies_in(directory, target) || lies_in(directory, target + ".old") ||
          lies_in(target, directory)) {
        throw DirectoryError("cannot merge into " + target, "that would change " + directory,
                             "choose another directory with -d");
      }
    }
    prepare_directory(target);
  }
  return merger.write(target);
} catch (const fs::filesystem_error& error) {
  throw DirectoryError("cannot merge into " + target,
                       error.path1().string() + ": " + error.code().message(),
                       "check the permissions and the free space, and merge again");
}

}  // namespace mixtrace::trace
