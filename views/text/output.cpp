#include "views/text/output.h"

#include <cerrno>
#include <utility>

#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::views {
namespace {

constexpr std::size_t kBufferSize = std::size_t{128} * 1024;

}  // namespace

Output::Output(int fd, Options options) : fd_(fd), options_(options), buffer_(kBufferSize) {}

void Output::flush() {
  const std::size_t size = std::exchange(used_, 0);
  if (closed_ || write_all(fd_, {buffer_.data(), size})) return;
  const int cause = errno;
  closed_ = true;
  if (cause != EPIPE) throw Error("cannot write the output", errno_text(cause));
}

void Output::make_room(std::size_t size) {
  flush();
  if (buffer_.size() < size) buffer_.resize(size);
}

}  // namespace mixtrace::views
