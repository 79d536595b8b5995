#include "utils/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <optional>

#include "utils/error.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::log {
namespace {

int current_verbosity = 0;
int destination = STDERR_FILENO;
std::mutex held_mutex;
std::optional<std::string> held;
std::string* collected = nullptr;

void write_line(int fd, const char* prefix, std::string_view text) {
  const std::string line = prefix + printable(text, /*keep_newlines=*/true) + '\n';
  if (const std::lock_guard lock(held_mutex); collected || (held && fd == STDERR_FILENO)) {
    (collected != nullptr ? *collected : *held) += line;
    return;
  }
  write_all(fd, line);
}

}  // namespace

void set_verbosity(int level) { current_verbosity = level; }
int verbosity() { return current_verbosity; }

void redirect(const std::string& path) {
  const int fd = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (fd < 0) {
    throw Error("cannot open the log file " + path, errno_text(errno),
                "give --logfile a path that you can write");
  }
  destination = fd;
}

void hold() {
  const std::lock_guard lock(held_mutex);
  if (!held) held.emplace();
}

void release() {
  const std::lock_guard lock(held_mutex);
  if (held) write_all(STDERR_FILENO, *held);
  held.reset();
}

std::string collect(const std::function<void()>& work) {
  struct Collection {
    Collection() { collected = &text; }
    ~Collection() { collected = nullptr; }
    std::string text;
  } collection;
  work();
  return collection.text;
}

void note(std::string_view text) { write_line(destination, "mixtrace: ", text); }
void warn(std::string_view text) { write_line(destination, "WARN: ", text); }
void plain(std::string_view text) { write_line(destination, "", text); }

void error(std::string_view text) {
  write_line(STDERR_FILENO, "mixtrace: ERROR: ", text);
  if (destination != STDERR_FILENO) write_line(destination, "mixtrace: ERROR: ", text);
}

void debug(std::string_view text) {
  if (current_verbosity > 0) note(text);
}

}  // namespace mixtrace::log
