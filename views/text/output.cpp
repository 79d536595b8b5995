#include "views/text/output.h"

#include <cerrno>
#include <utility>

#include "utils/error.h"
#include "utils/files.h"
#include "views/export/escape.h"

namespace mixtrace::views {
namespace {

constexpr std::size_t kBufferSize = std::size_t{128} * 1024;
constexpr const char* kPageStart =
    "<html>\n<head></head>\n<body style='background-color:black;color:white;'>\n<pre>\n";
constexpr const char* kPageEnd = "</pre>\n</body>\n</html>\n";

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

void Output::send(std::string_view bytes) {
  if (closed_ || write_all(fd_, bytes)) return;
  const int cause = errno;
  closed_ = true;
  if (cause != EPIPE) throw Error("cannot write the output", errno_text(cause));
}

void Output::make_room(std::size_t size) {
  flush();
  if (buffer_.size() < size) buffer_.resize(size);
}

}  // namespace mixtrace::views
