// Buffered text on a file descriptor.
#pragma once

#include <cstddef>
#include <cstring>
#include <future>
#include <string_view>
#include <vector>

namespace mixtrace::views {

// When the other end of a pipe goes away, the rest is dropped quietly, provided that the process
// ignores SIGPIPE. Any other failure to write throws Error.
class Output {
 public:
  struct Options {
    bool colour = false;
    bool interactive = false;  // A terminal or a pager, which a progress line would disturb.
    bool html = false;         // The text is shown as a web page, its colours included.
  };

  // Does not own `fd`. What has not been flushed is lost on destruction.
  Output(int fd, Options options);

  bool colour() const { return options_.colour; }
  bool interactive() const { return options_.interactive; }
  // Nobody reads any more, so there is no point in going on.
  bool closed() const { return closed_; }

  void write(std::string_view text) {
    if (text.empty()) return;
    std::memcpy(reserve(text.size()), text.data(), text.size());
    used_ += text.size();
  }

  // Room for `size` bytes. Fill any part of it, and pass the end of that part to commit().
  char* reserve(std::size_t size) {
    if (buffer_.size() - used_ < size) make_room(size);
    return buffer_.data() + used_;
  }
  void commit(const char* end) { used_ = end - buffer_.data(); }

  void flush();
  // The last call. It closes a web page.
  void finish();

 private:
  void make_room(std::size_t size);
  void send(std::string_view bytes);
  void send_in_background();
  void await_background();
  void note_result(int error);

  int fd_;
  Options options_;
  std::vector<char> buffer_;
  std::size_t used_ = 0;
  bool closed_ = false;
  bool page_begun_ = false;

  // Writing to a file takes as long as making the text, so a long output does both at once.
  std::size_t filled_count_ = 0;
  std::vector<char> being_sent_;
  std::future<int> background_;  // Gives errno. After its buffer, so that it is waited for first.
};

}  // namespace mixtrace::views
