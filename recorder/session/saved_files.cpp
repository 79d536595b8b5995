#include "recorder/session/saved_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "trace/input_file.h"
#include "trace/text_fields.h"
#include "utils/environment.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {
namespace {

std::optional<std::uint32_t> id_in(const char* name) {
  return trace::parse_number<std::uint32_t>(variable(name));
}

// It follows no link, and leaves alone a file that has another name elsewhere.
bool give_away(int parent, const std::string& name, uid_t user, gid_t group) {
  const UniqueFd fd(::openat(parent, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (::fstat(fd.get(), &status) != 0) return false;
  bool all_given = true;
  if (S_ISDIR(status.st_mode)) {
    const auto names = trace::list_directory(fmt::format("/proc/self/fd/{}", fd.get()));
    for (const std::string& inner : names.value_or(std::vector<std::string>())) {
      all_given &= give_away(fd.get(), inner, user, group);
    }
  } else if (!S_ISREG(status.st_mode) || status.st_nlink != 1) {
    return true;
  }
  return ::fchownat(fd.get(), "", user, group, AT_EMPTY_PATH) == 0 && all_given;
}

}  // namespace

void save_time_filter(const std::string& directory, std::uint64_t min_duration_ns) {
  if (min_duration_ns == 0) return;
  // uftrace takes at most three digits before the point.
  constexpr const char* kUnits[] = {"ns", "us", "ms", "s"};
  std::size_t unit = 0;
  std::uint64_t factor = 1;
  for (; unit + 1 < std::size(kUnits) && min_duration_ns / factor >= 1000; unit++) factor *= 1000;
  std::string number = fmt::format("{}.{:0{}}", min_duration_ns / factor, min_duration_ns % factor,
                                   std::max<std::size_t>(3 * unit, 1));
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  // The trace itself has the value too, so a failure loses nothing.
  const UniqueFd fd(
      ::open((directory + "/default.opts").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (fd) write_all(fd.get(), fmt::format("-t {}{}\n", number, kUnits[unit]));
}

void give_to_sudo_user(const std::string& directory) {
  const auto user = id_in("SUDO_UID"), group = id_in("SUDO_GID");
  if (::geteuid() != 0 || !user || !group) return;
  if (!give_away(AT_FDCWD, directory, *user, *group) && errno != ENOENT) {
    log::warn(fmt::format("cannot give {} to user {}: {}; use chown -R", directory, *user,
                          errno_text(errno)));
  }
}

}  // namespace mixtrace::recorder
