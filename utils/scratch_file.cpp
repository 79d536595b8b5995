#include "utils/scratch_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "utils/environment.h"
#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace {
namespace {

[[noreturn]] void fail(int error) {
  throw Error("cannot keep working data in " + scratch_directory(), std::strerror(error),
              "set TMPDIR to a directory on a disk with room, or select less of the trace");
}

}  // namespace

std::string scratch_directory() {
  const std::string chosen = variable("TMPDIR");
  return chosen.empty() ? "/var/tmp" : chosen;
}

UniqueFd open_scratch_file() {
  std::string path = scratch_directory() + "/mixtrace-XXXXXX";
  UniqueFd file(::mkostemp(path.data(), O_CLOEXEC));
  if (file) ::unlink(path.c_str());
  return file;
}

bool ScratchFile::open() {
  if (!file_) file_ = open_scratch_file();
  return static_cast<bool>(file_);
}

void ScratchFile::append(std::span<const std::byte> bytes) {
  // A write beyond the limit would end this process with a signal, and without a word.
  if (rlimit limit{};
      ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_ + bytes.size() > limit.rlim_cur) {
    throw Error("cannot keep working data in " + scratch_directory(),
                "it has reached the limit on the size of a file",
                "raise `ulimit -f`, or select less of the trace");
  }
  if (!write_all(file_.get(), {reinterpret_cast<const char*>(bytes.data()), bytes.size()}))
    fail(errno);
  size_ += bytes.size();
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got =
        ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) fail(got < 0 ? errno : EIO);
    offset += got;
    bytes = bytes.subspan(got);
  }
}

}  // namespace mixtrace
