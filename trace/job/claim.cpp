#include "trace/job/claim.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <thread>

#include "trace/directory_error.h"
#include "trace/input_file.h"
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

  std::string run() {
    for (Wait wait(claim_.patience);;) {
      if (const auto job = join()) return *job;
      if (::mkdir(lock_.c_str(), 0777) == 0) {
        if (const auto job = join_or_start_locked()) return *job;
      } else if (errno != EEXIST) {
        return start_without_lock();
      } else if (const std::string seen = progress(); !wait.pause(seen) && progress() == seen) {
        break_lock();
      }
    }
  }

 private:
  [[noreturn]] void fail(const std::string& path) const {
    throw DirectoryError("cannot record into " + directory_, path + ": " + errno_text(errno),
                         "choose another directory with -d");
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
    if (holds_our_run(directory_)) return take_place(directory_);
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
    struct Unlock {
      const std::string& lock;
      ~Unlock() { ::rmdir(lock.c_str()); }
    } const unlock{lock_};
    if (auto job = join()) return job;
    if (!holds_our_driver()) prepare_directory(directory_);
    if (!create_job_file(directory_, claim_.identity) && errno != EEXIST) fail(directory_);
    return take_place(directory_);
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
};

}  // namespace

std::string claim_rank(const Claim& claim) { return Claimant(claim).run(); }

std::string fingerprint_of(const std::string& directory) {
  const std::string info = read_prefix(directory + "/" + native::kInfoFile, native::kMaxInfoSize);
  const std::string_view start = std::string_view(info).substr(0, info.find("\ncheck:"));
  return info.empty() ? "" : fmt::format("{:x}", std::hash<std::string_view>()(start));
}

}  // namespace mixtrace::trace
