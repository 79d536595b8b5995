// mlockall fails if all of the process is larger than `ulimit -l`, and our part alone can be. So
// where it fails for that reason, the program's mappings are locked one by one.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <string_view>

#include "libmcount/bindings.h"
#include "libmcount/process.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker names it.
extern "C" [[gnu::visibility("hidden")]] const char _end[];

namespace mixtrace::runtime {
namespace {

using protocol::SystemBinding;

std::uint64_t take_hex(const char*& text) {
  std::uint64_t number = 0;
  for (; *text != '-' && *text != ' '; text++)
    number = number * 16 + (*text <= '9' ? *text - '0' : *text - 'a' + 10);
  text++;
  return number;
}

bool contains(std::string_view text, std::string_view part) {
  const auto is_same = [](char a, char b) { return a == b; };  // Or the C library would compare.
  return std::search(text.begin(), text.end(), part.begin(), part.end(), is_same) != text.end();
}

bool lock_range(std::uint64_t begin, std::uint64_t end, int flags) {
  return begin >= end || system_call(SYS_mlock2, begin, end - begin,
                                     (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0) == 0;
}

// A line of /proc/self/maps, or its first part. The kernel's own pages have names in "[v".
bool lock_unless_ours(std::string_view line, int flags) {
  using namespace std::string_view_literals;
  const char* next = line.data();
  const std::uint64_t begin = take_hex(next), end = take_hex(next);
  if (*next != 'r' || contains(line, " /memfd:mixtrace "sv) || contains(line, " [v"sv)) return true;
  const std::uint64_t our_end =
      (reinterpret_cast<std::uint64_t>(_end) + page_size - 1) & -page_size;
  return lock_range(begin, std::min(end, runtime_base()), flags) &&
         lock_range(std::max(begin, our_end), end, flags);
}

bool lock_each_mapping(int flags) {
  const long maps = system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  bool has_locked = maps >= 0;
  char block[512], line[160];
  std::size_t size = 0;
  for (long count = 0;
       has_locked && (count = system_call(SYS_read, maps, block, sizeof block)) > 0;) {
    for (const char letter : std::string_view(block, count)) {
      if (size < sizeof line) line[size++] = letter;
      if (letter != '\n') continue;
      has_locked = has_locked && lock_unless_ours({line, size}, flags);
      size = 0;
    }
  }
  system_call(SYS_close, maps);
  return has_locked;
}

// The real function sets errno where all else has failed.
int on_mlockall(int flags) {
  const long result = system_call(SYS_mlockall, flags);
  if (result == 0) return 0;
  if (result == -ENOMEM) {
    if (lock_each_mapping(flags) &&
        ((flags & MCL_FUTURE) == 0 || system_call(SYS_mlockall, flags & ~MCL_CURRENT) == 0)) {
      return 0;
    }
    system_call(SYS_munlockall);
  }
  return bound<decltype(&on_mlockall)>(protocol::binding(SystemBinding::kMlockall))(flags);
}

MIXTRACE_STAND_IN(protocol::binding(SystemBinding::kMlockall), on_mlockall);

}  // namespace
}  // namespace mixtrace::runtime
