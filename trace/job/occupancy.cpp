#include "trace/job/occupancy.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <cerrno>
#include <ctime>
#include <fstream>

#include "trace/directory_error.h"
#include "trace/input_file.h"
#include "trace/job/layout.h"
#include "trace/native/format.h"
#include "trace/native/info_file.h"
#include "utils/files.h"

namespace mixtrace::trace {
namespace {

// A recorder writes its status several times a second. The rest is for caches and for clocks.
constexpr std::time_t kSecondsOfSilence = 120;

bool has_changed_lately(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 &&
         status.st_mtime + kSecondsOfSilence > std::time(nullptr);
}

// A recorder holds a lock on its status file. But some file systems have no locks, or locks that
// each host keeps to itself.
bool has_recorder(const std::string& trace) try {
  const std::string path = trace + "/" + native::kStatusFile;
  const UniqueFd status(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!status) return false;
  const bool is_unlocked = ::flock(status.get(), LOCK_SH | LOCK_NB) == 0;
  if (!is_unlocked && errno == EWOULDBLOCK) return true;
  if (!has_changed_lately(path)) return false;
  const native::Info info = native::decode_info(
      read_prefix(trace + "/" + native::kInfoFile, native::kMaxInfoSize), trace);
  utsname names{};
  ::uname(&names);
  return !info.end && !(is_unlocked && info.start.system.hostname == names.nodename);
} catch (const DirectoryError&) {
  return false;
}

std::string text_of(const ArrayTask& task) { return task.array + '\n' + task.task + '\n'; }

}  // namespace

void note_array_task(const std::string& directory, const ArrayTask& ours) {
  if (!ours.task.empty()) std::ofstream(directory + "/" + kArrayTaskFile) << text_of(ours);
}

bool is_of_other_task(const std::string& directory, const ArrayTask& ours) {
  if (ours.task.empty()) return false;
  const std::string theirs = read_file(directory + "/" + kArrayTaskFile).value_or("");
  return theirs.starts_with(ours.array + '\n') && theirs != text_of(ours);
}

bool is_being_recorded(const std::string& directory) {
  if (has_recorder(directory)) return true;
  if (!is_job(directory)) return false;
  for (const std::int32_t rank : list_numbered(directory, kRankPrefix)) {
    if (has_recorder(rank_directory(directory, rank))) return true;
  }
  const std::vector<std::int32_t> launches = list_numbered(directory, kLaunchPrefix);
  return !launches.empty() && launches.back() > 1 &&
         is_being_recorded(launch_directory(directory, launches.back()));
}

bool is_starting(const std::string& job) {
  const std::vector<std::int32_t> ranks = list_numbered(job, kRankPrefix);
  if (ranks.empty()) return false;
  const std::string first = rank_directory(job, ranks.front());
  return !InputFile(first + "/" + native::kTablesFile) && has_changed_lately(first);
}

}  // namespace mixtrace::trace
