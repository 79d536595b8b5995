#include "views/tui/editor.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "utils/argument_vector.h"
#include "utils/environment.h"
#include "utils/error.h"

namespace mixtrace::views::tui {
namespace {

constexpr const char* kCannotEdit = "cannot open the source";
constexpr int kNotRunnable = 126;  // This status of the shell, and the next.

// Starts with a slash or a dot, so that no editor takes it for an option.
std::string find_source(const std::string& file, const std::string& module) {
  const bool is_absolute = file.starts_with('/');
  for (const std::string& directory :
       {std::string("./"), module.substr(0, module.rfind('/') + 1)}) {
    std::string path = is_absolute ? file : directory + file;
    const bool is_plain = path.starts_with('/') || path.starts_with('.');
    if (is_plain && ::access(path.c_str(), F_OK) == 0) return path;
  }
  throw Error(kCannotEdit, "there is no file " + file,
              is_absolute ? "" : "start in the directory where it was compiled");
}

}  // namespace

void edit_source(Terminal& terminal, const SourceLine& source, const trace::Module& module) {
  if (source.file.empty()) {
    throw Error(kCannotEdit, "the trace has no line for it", "record with --srcline");
  }
  std::string editor = variable("EDITOR");
  if (editor.empty()) editor = "vi";
  // The editor may have arguments, so a shell reads it. What comes from the trace it must not read.
  std::vector<std::string> words{"sh",
                                 "-c",
                                 editor + " \"$@\"",
                                 "sh",
                                 "+" + std::to_string(source.line),
                                 find_source(source.file, module.path)};
  const std::vector<char*> arguments = argument_vector(words);

  int failure = 0;
  int status = 0;
  terminal.lend([&] {
    pid_t pid = 0;
    failure = ::posix_spawn(&pid, "/bin/sh", nullptr, nullptr, arguments.data(), environ);
    while (failure == 0 && ::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
  });
  if (failure != 0) throw Error("cannot run /bin/sh", errno_text(failure));
  if (WIFEXITED(status) && (WEXITSTATUS(status) & ~1) == kNotRunnable) {
    throw Error(kCannotEdit, "cannot run " + editor, "set EDITOR to your editor");
  }
}

}  // namespace mixtrace::views::tui
