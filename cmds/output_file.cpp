#include "cmds/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "utils/error.h"
#include "utils/written_file.h"

namespace mixtrace::cmds {
namespace {

Error cannot_write(const std::string& path) {
  return {"cannot write " + path, errno_text(errno), "choose another file with -o"};
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat status {};
  const bool exists = ::lstat(path_.c_str(), &status) == 0;
  if (!exists || (S_ISREG(status.st_mode) && ::access(path_.c_str(), W_OK) == 0)) {
    const std::string draft = path_ + ".part-" + std::to_string(::getpid());
    fd_ = UniqueFd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          exists ? status.st_mode & 0777 : 0666));
    if (fd_) {
      draft_ = draft;
      on_signal_.emplace([draft] { ::unlink(draft.c_str()); });
      return;
    }
  }
  fd_ = UniqueFd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!fd_) throw cannot_write(path_);
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void OutputFile::keep() {
  if (!is_fully_written(fd_.get())) throw cannot_write(path_);
  if (!draft_.empty() && ::rename(draft_.c_str(), path_.c_str()) != 0) throw cannot_write(path_);
  draft_.clear();
}

}  // namespace mixtrace::cmds
