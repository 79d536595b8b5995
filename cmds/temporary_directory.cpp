#include "cmds/temporary_directory.h"

#include <dirent.h>
#include <fcntl.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "trace/directory_error.h"
#include "utils/unique_fd.h"

namespace mixtrace::cmds {
namespace {

// By system calls alone, since opendir and std::filesystem allocate.
void remove_tree(int parent, const char* name) {
  if (::unlinkat(parent, name, 0) == 0) return;
  const UniqueFd directory(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  alignas(dirent64) char entries[4096];
  for (ssize_t size; (size = ::getdents64(directory.get(), entries, sizeof entries)) > 0;) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + offset);
      const std::string_view child = entry->d_name;
      if (child != "." && child != "..") remove_tree(directory.get(), entry->d_name);
      offset += entry->d_reclen;
    }
  }
  ::unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

TemporaryDirectory::TemporaryDirectory() {
  const char* const parents[] = {std::getenv("TMPDIR"), "/tmp", "."};
  int cause = 0;
  for (const char* parent : parents) {
    if (parent == nullptr || *parent == '\0') continue;
    path_ = std::string(parent) + "/mixtrace-live-XXXXXX";
    if (::mkdtemp(path_.data()) != nullptr) return;
    cause = errno;
  }
  throw trace::DirectoryError("cannot make a temporary directory", errno_text(cause),
                              "set TMPDIR to a directory that you can write");
}

void TemporaryDirectory::remove() const { remove_tree(AT_FDCWD, path_.c_str()); }

}  // namespace mixtrace::cmds
