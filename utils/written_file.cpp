#include "utils/written_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace mixtrace {

// Linux flushes at the close of each descriptor, not only of the last.
bool is_fully_written(int fd) {
  const int copy = ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
  return copy >= 0 ? ::close(copy) == 0 : ::fdatasync(fd) == 0 || errno == EINVAL;
}

}  // namespace mixtrace
