#include "libmcount/counters.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "protocol/hardware_counters.h"

namespace mixtrace::runtime {
namespace {

// Out of the way of a program that counts on getting the lowest free descriptor.
constexpr int kLowestDescriptor = 512;

// The first three fields of statm are in pages.
Sample read_memory() {
  const long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  char text[128];
  const long size = system_call(SYS_read, fd, text, sizeof text);
  system_call(SYS_close, fd);
  Sample sample;
  for (long i = 0; i < size && sample.count < 3; i++) {
    std::uint64_t& value = sample.values[sample.count];
    if (text[i] != ' ') {
      value = 10 * value + (text[i] - '0');
    } else {
      value *= page_size / 1024;
      sample.count++;
    }
  }
  return sample.count == 3 ? sample : Sample{};
}

Sample read_faults() {
  rusage usage{};
  if (system_call(SYS_getrusage, RUSAGE_SELF, &usage) != 0) return {};
  return {
      2,
      {static_cast<std::uint64_t>(usage.ru_majflt), static_cast<std::uint64_t>(usage.ru_minflt)}};
}

std::uint64_t id_of(int fd) {
  std::uint64_t id = 0;
  return system_call(SYS_ioctl, fd, PERF_EVENT_IOC_ID, &id) == 0 ? id : 0;
}

bool is_open(const Counter& counter) { return counter.id != 0 && id_of(counter.fd) == counter.id; }

void close_pair(Counter (&pair)[2]) {
  for (Counter& counter : pair) {
    if (is_open(counter)) system_call(SYS_close, counter.fd);
    counter.id = 0;
  }
}

bool open_pair(Counter (&pair)[2], protocol::CounterSet set) {
  for (int member = 0; member < 2; member++) {
    perf_event_attr attributes{};
    describe_counter(set, member, attributes);
    long fd = system_call(SYS_perf_event_open, &attributes, 0, -1, member == 0 ? -1 : pair[0].fd,
                          PERF_FLAG_FD_CLOEXEC);
    if (fd < 0) return false;
    if (const long high = system_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, kLowestDescriptor);
        high >= 0) {
      system_call(SYS_close, fd);
      fd = high;
    }
    pair[member] = {static_cast<int>(fd), id_of(static_cast<int>(fd))};
  }
  return true;
}

Sample read_pair(CounterGroups& groups, protocol::CounterSet set) {
  Counter(&pair)[2] = groups.pairs[set];
  if (groups.refused[set]) return {};
  if (!is_open(pair[0])) {
    // Counts from before the program closed it would not go with those after.
    const bool was_open = pair[0].id != 0;
    close_pair(pair);
    groups.refused[set] = !open_pair(pair, set);
    if (groups.refused[set]) close_pair(pair);
    if (groups.refused[set] || was_open) return {};
  }
  std::uint64_t group[3] = {};  // Their number, then the counts.
  if (system_call(SYS_read, pair[0].fd, group, sizeof group) != sizeof group) return {};
  return {2, {group[1], group[2]}};
}

}  // namespace

Sample read_counters(CounterGroups& groups, protocol::CounterSet set) {
  if (set == protocol::kMemory) return read_memory();
  return set == protocol::kFaults ? read_faults() : read_pair(groups, set);
}

void close_groups(CounterGroups& groups) {
  for (auto& pair : groups.pairs) close_pair(pair);
  for (bool& refused : groups.refused) refused = false;
}

}  // namespace mixtrace::runtime
