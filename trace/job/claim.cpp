#include "trace/job/claim.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iterator>
#include <optional>
#include <thread>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/directory.h"
#include "trace/native/format.h"
#include "trace/native/info_file.h"
#include "trace/writer.h"

namespace mixtrace::trace {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Waits for another process, with growing pauses so that thousands do not swamp a file server.
class Wait {
 public:
  explicit Wait(std::chrono::milliseconds patience) : patience_(patience) {}

  // Returns false once `progress` has stayed the same for too long. Hosts' clocks may differ, so
  // only our own measures that.
  bool pause(const std::string& progress = {}) {
    if (progress != progress_) since_ = steady_clock::now();
    progress_ = progress;
    std::this_thread::sleep_for(pause_);
    pause_ = std::min<std::chrono::milliseconds>(pause_ * 2, 200ms);
    return steady_clock::now() - since_ < patience_;
  }

 private:
  const std::chrono::milliseconds patience_;
  std::chrono::milliseconds pause_ = 1ms;
  steady_clock::time_point since_ = steady_clock::now();
  std::string progress_;
};

// NFS asks the server again when a directory is opened, and then drops stale names in it.
void refresh(const std::string& directory) {
  const UniqueFd opened(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::string change_stamp(const std::string& path) {
  struct stat status {};
  refresh(path);
  ::stat(path.c_str(), &status);
  return fmt::format("{} {}.{};", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

class Claimant {
 public:
  explicit Claimant(const Claim& claim) : claim_(claim), directory_(claim.directory) {
    std::filesystem::path path = std::filesystem::absolute(directory_).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    parent_ = path.parent_path();
    lock_ = path.string() + ".lock";
  }

  std::string claim_rank() {
    for (Wait wait(claim_.patience);;) {
      if (const auto job = join()) return *job;
      if (const std::shared_ptr<const void> lock = try_to_lock(wait)) {
        if (const auto job = join_or_start_locked()) return *job;
      } else if (!can_lock_) {
        return start_without_lock();
      }
    }
  }

  ClaimedDirectory claim_directory() {
    ClaimedDirectory claimed;
    for (Wait wait(claim_.patience); !claimed.lock && can_lock_;) claimed.lock = try_to_lock(wait);
    claimed.path = free_directory();
    prepare_directory(claimed.path);
    return claimed;
  }

 private:
  [[noreturn]] void fail(const std::string& path) const {
    throw DirectoryError("cannot record into " + directory_, path + ": " + errno_text(errno),
                         "choose another directory with -d");
  }

  // Null after a pause, or if there can be no lock.
  std::shared_ptr<const void> try_to_lock(Wait& wait) {
    if (::mkdir(lock_.c_str(), 0777) == 0) {
      return {this, [lock = lock_](const void*) { ::rmdir(lock.c_str()); }};
    }
    can_lock_ = errno == EEXIST;
    if (const std::string seen = can_lock_ ? progress() : "";
        can_lock_ && !wait.pause(seen) && progress() == seen)
      break_lock();
    return nullptr;
  }

  // Those of DIR.1, DIR.2 and so on that exist, and the first that does not.
  std::vector<std::string> numbered_directories() const {
    const std::string stem =
        std::filesystem::path(directory_ + "/").lexically_normal().parent_path();
    std::vector<std::string> paths;
    for (struct stat status{}; paths.empty() || ::lstat(paths.back().c_str(), &status) == 0;) {
      paths.push_back(fmt::format("{}.{}", stem, paths.size() + 1));
    }
    return paths;
  }

  // In the order in which a run passes through them, or it could slip between the two.
  bool is_in_use(const std::string& directory) const {
    return (!holds_our_run(directory) && is_starting(directory)) || is_being_recorded(directory);
  }

  // While one run of a sweep goes on, the traces of those that have ended are still wanted.
  std::string free_directory() const {
    if (list_directory(directory_).value_or(std::vector<std::string>()).empty()) return directory_;
    const std::vector<std::string> numbered = numbered_directories();
    const bool is_taken = is_of_other_task(directory_, claim_.array_task) ||
                          is_in_use(directory_) ||
                          std::any_of(numbered.rbegin(), numbered.rend(),
                                      [&](const auto& path) { return is_in_use(path); });
    return is_taken ? numbered.back() : directory_;
  }

  bool make_directory(const std::string& path) const {
    if (::mkdir(path.c_str(), 0777) == 0) return true;
    if (errno != EEXIST) fail(path);
    return false;
  }

  bool holds_our_run(const std::string& directory) const {
    refresh(directory);
    const auto identity = read_job_file(directory);
    return identity && identity->run == claim_.identity.run;
  }

  std::optional<std::string> join() const {
    refresh(parent_);
    std::vector<std::string> places = {directory_};
    if (!claim_.is_unique || !holds_our_run(directory_))
      std::ranges::copy(numbered_directories(), std::back_inserter(places));
    for (const std::string& place : places) {
      if (auto job = holds_our_run(place) ? take_place(place) : std::nullopt) return job;
    }
    // Another job has begun since our first ranks did, and has moved them aside.
    const std::string old = directory_ + ".old";
    return claim_.is_unique && holds_our_run(old) ? take_place(old) : std::nullopt;
  }

  // In the first launch that is ours and lacks this rank.
  std::optional<std::string> take_place(const std::string& top) const {
    for (std::int32_t launch = 1; launch == 1 || claim_.is_unique; launch++) {
      std::string job = launch_directory(top, launch);
      if (launch > 1) {
        make_directory(job);
        if (!create_job_file(job, claim_.identity) && errno != EEXIST) fail(job);
      }
      std::optional<JobIdentity> identity;
      for (Wait wait(claim_.patience); !(identity = read_job_file(job)) && wait.pause();) {
        refresh(job);
      }
      if (identity == claim_.identity && make_directory(rank_directory(job, claim_.rank))) {
        return job;
      }
    }
    return std::nullopt;
  }

  bool holds_our_driver() const {
    return !claim_.driver.empty() && fingerprint_of(directory_) == claim_.driver;
  }

  std::optional<std::string> join_or_start_locked() const {
    if (auto job = join()) return job;
    const bool has_driver = holds_our_driver();
    const std::string top = has_driver ? directory_ : free_directory();
    if (!has_driver) prepare_directory(top);
    if (!create_job_file(top, claim_.identity) && errno != EEXIST) fail(top);
    if (!has_driver) note_array_task(top, claim_.array_task);
    return take_place(top);
  }

  // The parent cannot be written, so nothing can be moved aside, and the job file is lock enough.
  std::string start_without_lock() const {
    const auto names = list_directory(directory_);
    if ((names && names->empty()) || holds_our_driver()) {
      if (!create_job_file(directory_, claim_.identity) && errno != EEXIST) fail(directory_);
    }
    for (Wait wait(claim_.patience);
         is_job(directory_) && !read_job_file(directory_) && wait.pause();) {
    }
    if (const auto job = join()) return *job;
    prepare_directory(directory_);  // For its account of the cause.
    errno = EACCES;
    fail(lock_);
  }

  // The holder of the lock may take long to delete an old job, rank by rank.
  std::string progress() const { return change_stamp(lock_) + change_stamp(directory_ + ".old"); }

  void break_lock() const {
    if (::rmdir(lock_.c_str()) != 0 && errno != ENOENT) fail(lock_);
  }

  const Claim& claim_;
  const std::string directory_;
  std::string parent_, lock_;
  bool can_lock_ = true;
};

}  // namespace

std::string claim_rank(const Claim& claim) { return Claimant(claim).claim_rank(); }

ClaimedDirectory claim_directory(const Claim& claim) { return Claimant(claim).claim_directory(); }

std::string fingerprint_of(const std::string& directory) {
  const std::string info = read_prefix(directory + "/" + native::kInfoFile, native::kMaxInfoSize);
  const std::string_view start = std::string_view(info).substr(0, info.find("\ncheck:"));
  return info.empty() ? "" : fmt::format("{:x}", std::hash<std::string_view>()(start));
}

}  // namespace mixtrace::trace
