#include "recorder/session/saved_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "compat/write/side_files.h"
#include "planner/values/known_signature.h"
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

void export_symbols(const std::string& directory, planner::ModuleFile& file,
                    bool with_debug_information) {
  constexpr std::size_t kMostFunctions = 1000;
  const symbols::Section* const table = file.elf().find_section(".symtab");
  // The size of the section spares a large program the reading of it.
  if (table == nullptr || table->size > 256 * kMostFunctions ||
      file.functions().size() > kMostFunctions) {
    return;
  }
  const compat::SymbolSource source{file.elf(), file.table(), file.begin()};
  compat::save_symbols(directory, source);
  if (!with_debug_information) return;
  compat::save_debug_information(directory, source, file.lines(), [&](std::uint64_t address) {
    const std::optional<planner::Specs> specs = planner::described_signature(file, address);
    return specs ? std::optional(std::pair(specs->arguments, specs->result)) : std::nullopt;
  });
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
