#include "recorder/setup/startup_modules.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "planner/planner.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/unique_fd.h"

namespace mixtrace::recorder {
namespace {

// Only the loader knows all the rules of the search. With --list it runs none of the program's
// code, and we run it only if it is the system's own.
std::string ask_loader(const Program& program) {
  const std::string loader(program.file->elf().interpreter());
  struct stat status {};
  int ends[2] = {-1, -1};
  if (!file_name(loader).starts_with("ld") || ::stat(loader.c_str(), &status) != 0 ||
      status.st_uid != 0 || !loader.starts_with("/lib") || loader.find("..") != std::string::npos ||
      ::pipe2(ends, O_CLOEXEC) != 0) {
    return {};
  }
  const UniqueFd reading(ends[0]);
  pid_t pid = 0;
  {
    const UniqueFd writing(ends[1]);
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, writing.get(), STDERR_FILENO);
    const char* const arguments[] = {loader.c_str(), "--list", program.real_path.c_str(), nullptr};
    const int error = ::posix_spawn(&pid, loader.c_str(), &actions, nullptr,
                                    const_cast<char* const*>(arguments), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) return {};
  }
  std::string listing;
  char block[4096];
  for (ssize_t count = 0; (count = ::read(reading.get(), block, sizeof block)) > 0;)
    listing.append(block, count);
  ::waitpid(pid, nullptr, 0);
  return listing;
}

}  // namespace

// Lines are "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)".
planner::ModuleList startup_modules(Program& program, planner::ModuleFiles& files) {
  planner::ModuleList modules{
      planner::describe_module(files, program.real_path, program.path, true)};
  const std::string listing = ask_loader(program);
  for (std::size_t at = 0, end = 0; at < listing.size(); at = end + 1) {
    end = std::min(listing.find('\n', at), listing.size());
    const std::string line = listing.substr(at, end - at);
    const std::size_t arrow = line.find(" => "), start = arrow != std::string::npos ? arrow + 4 : 1;
    if (!line.starts_with('\t') || line.ends_with("not found")) {
      if (line.find("statically linked") != std::string::npos) continue;
      program.hindrances.push_back(
          {"the loader says: " + line, "add the library's directory to LD_LIBRARY_PATH", false});
    } else if (const std::string path = line.substr(start, line.rfind(" (") - start);
               path.find('/') != std::string::npos &&
               file_name(path) != file_name(program.file->elf().interpreter())) {
      try {
        modules.push_back(planner::describe_module(files, path, path, false));
      } catch (const Error& error) {
        program.hindrances.push_back({error.what(), "", false});
      }
    }
  }
  return modules;
}

}  // namespace mixtrace::recorder
