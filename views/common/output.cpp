#include "views/common/output.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "utils/error.h"
#include "utils/files.h"
#include "views/common/escape.h"

namespace mixtrace::views {
namespace {

constexpr std::size_t kBufferSize = std::size_t{128} * 1024;
constexpr std::size_t kBackgroundBufferSize = std::size_t{6} << 20;
constexpr std::size_t kFillsBeforeBackground = 64;
constexpr const char* kPageStart =
    "<html>\n<head></head>\n<body style='background-color:black;color:white;'>\n<pre>\n";
constexpr const char* kPageEnd = "</pre>\n</body>\n</html>\n";

int error_of_writing(int fd, std::string_view bytes) { return write_all(fd, bytes) ? 0 : errno; }

}  // namespace

Output::Output(int fd, Options options) : fd_(fd), options_(options), buffer_(kBufferSize) {}

void Output::flush() {
  const std::string_view text(buffer_.data(), std::exchange(used_, 0));
  if (!options_.html) return send(text);
  std::string html = std::exchange(page_begun_, true) ? "" : kPageStart;
  append_terminal_text_as_html(html, text);
  send(html);
}

void Output::finish() {
  flush();
  if (options_.html) send(kPageEnd);
}

void Output::note_result(int error) {
  closed_ |= error != 0;
  if (error != 0 && error != EPIPE) throw Error("cannot write the output", errno_text(error));
}

void Output::await_background() {
  if (background_.valid()) note_result(background_.get());
}

void Output::send(std::string_view bytes) {
  await_background();
  if (!closed_) note_result(error_of_writing(fd_, bytes));
}

void Output::send_in_background() {
  const std::size_t size = std::exchange(used_, 0);
  await_background();
  if (closed_) return;
  buffer_.swap(being_sent_);
  // At the limit on threads, it is written when it is waited for.
  background_ = std::async(std::launch::async | std::launch::deferred, error_of_writing, fd_,
                           std::string_view(being_sent_.data(), size));
}

void Output::make_room(std::size_t size) {
  if (options_.interactive || options_.html || filled_count_++ < kFillsBeforeBackground) {
    flush();
  } else {
    send_in_background();
    size = std::max(size, kBackgroundBufferSize);
  }
  if (buffer_.size() < size) buffer_.resize(size);
}

}  // namespace mixtrace::views
