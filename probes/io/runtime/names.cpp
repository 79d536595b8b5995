#include "probes/io/runtime/names.h"

#include <fcntl.h>

#include <atomic>
#include <climits>

#include "probes/io/runtime/records.h"

namespace mixtrace::runtime::io {
namespace {

// Higher ones are looked up at each call.
constexpr unsigned kMostDescriptors = 1 << 16;
constinit std::atomic<IoName> descriptors[kMostDescriptors];
constinit std::atomic<unsigned> descriptor_limit{0};  // All from this one on are 0.

// `fill(buffer, size)` gives the length of the text, or else `size` if that is too little and -1 on
// failure. We may be on a signal handler's small stack, so long paths get memory of their own.
template <typename Fill>
IoName name_from_kernel(Fill fill) {
  char small[256];
  long length = fill(small, sizeof small);
  if (length < static_cast<long>(sizeof small)) return length > 0 ? make_name(small, length) : 0;
  auto* large = static_cast<char*>(map_private(PATH_MAX));
  if (large == nullptr) return 0;
  length = fill(large, PATH_MAX);
  const IoName name = length > 0 && length < PATH_MAX ? make_name(large, length) : 0;
  unmap(large, PATH_MAX);
  return name;
}

[[gnu::noinline]] IoName working_directory() {
  return name_from_kernel([](char* buffer, long size) {
    const long length = system_call(SYS_getcwd, buffer, size);
    return length > 0 ? length - 1 : size;
  });
}

[[gnu::noinline]] IoName look_up(int fd) {
  char link[] = "/proc/thread-self/fd/0000000000";
  char* end = link + sizeof "/proc/thread-self/fd/";
  for (int rest = fd; rest >= 10; rest /= 10) end++;
  *end = '\0';
  for (; end[-1] != '/'; fd /= 10) *--end = static_cast<char>('0' + fd % 10);
  return name_from_kernel([&](char* buffer, long size) {
    const long length = system_call(SYS_readlinkat, AT_FDCWD, +link, buffer, size);
    if (length <= 0 || buffer[0] == '/') return length;
    // "pipe:[4711]" becomes "pipe", or each would be a file of its own in every report.
    for (long place = 0; place + 2 < length; place++) {
      if (buffer[place] == ':' && buffer[place + 2] >= '0' && buffer[place + 2] <= '9')
        return place;
    }
    return length;
  });
}

}  // namespace

IoName name_of_path(int directory, const char* path) {
  if (path[0] == '/') return make_name(path, string_length(path));
  return join_names(directory == AT_FDCWD ? working_directory() : name_of_descriptor(directory),
                    protocol::IoJoint::kPath, path);
}

IoName name_of_descriptor(int fd) {
  if (fd < 0) return 0;
  IoName name = static_cast<unsigned>(fd) < kMostDescriptors
                    ? descriptors[fd].load(std::memory_order_relaxed)
                    : 0;
  if (name == 0 && (name = look_up(fd)) != 0) name_descriptor(fd, name);
  return name;
}

void name_descriptor(int fd, IoName name) {
  const auto place = static_cast<unsigned>(fd);
  if (place >= kMostDescriptors) return;
  unsigned limit = descriptor_limit;
  while (limit <= place && !descriptor_limit.compare_exchange_weak(limit, place + 1)) {
  }
  descriptors[place].store(name, std::memory_order_relaxed);
}

void forget_descriptors(unsigned first, unsigned last) {
  const unsigned limit = descriptor_limit;
  for (unsigned fd = first; fd <= last && fd < limit; fd++) {
    descriptors[fd].store(0, std::memory_order_relaxed);
  }
}

}  // namespace mixtrace::runtime::io
