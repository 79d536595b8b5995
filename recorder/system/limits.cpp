#include "recorder/system/limits.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <sstream>
#include <system_error>
#include <thread>
#include <vector>

#include "utils/error.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

constexpr rlim_t kOwnDescriptors = 20;  // And one for each CPU, for the scheduler's events.
constexpr rlim_t kLeastReserve = 16, kGreatestReserve = 1024, kDescriptorsPerRequest = 4;

// Our threads, the witness, a rank's recorder and the program itself.
constexpr int kTasksNeeded = 8;
constexpr rlim_t kAmpleTasks = 256;

rlimit limit_on(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit;
}

rlim_t reserve() {
  return std::clamp(limit_on(RLIMIT_NOFILE).rlim_cur / 3, kLeastReserve, kGreatestReserve);
}

void check_descriptors() {
  std::error_code ignored;
  const auto open =
      std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
  const rlim_t needed =
      open + kOwnDescriptors + std::thread::hardware_concurrency() + kLeastReserve;
  const rlim_t limit = limit_on(RLIMIT_NOFILE).rlim_max;
  if (limit >= needed) return;
  throw Error("cannot record", fmt::format("a process may have only {} open files", limit),
              fmt::format("raise `ulimit -n` to {} or more", needed));
}

// A limit on bytes: what it must be for a trace to come about, in the shell's units.
void check_size(decltype(RLIMIT_AS) resource, char option, rlim_t least, std::string_view of_what) {
  const rlim_t limit = limit_on(resource).rlim_cur;
  if (limit >= least) return;
  throw Error("cannot record", fmt::format("{} may have only {}", of_what, byte_size(limit)),
              fmt::format("raise `ulimit -{}` to {} or more", option, least / 1024));
}

// The lowest pids.max of our cgroup and of those above it, in either version's hierarchy.
rlim_t cgroup_limit_on_tasks() {
  rlim_t lowest = RLIM_INFINITY;
  std::istringstream groups(read_file("/proc/self/cgroup").value_or(""));
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":pids:") == std::string::npos) continue;
    const std::string root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/pids";
    for (std::string path = line.substr(std::min(line.find('/'), line.size())) + '/';
         !path.empty();) {
      path.resize(path.rfind('/'));
      const std::string text = read_file(root + path + "/pids.max").value_or("max");
      if (text != "max" && text != "max\n")
        lowest = std::min<rlim_t>(lowest, std::strtoull(text.c_str(), nullptr, 10));
    }
  }
  return lowest;
}

// Even if every task of the machine counted against us. Each thread also maps a stack.
bool has_ample_room_for_tasks() {
  if (limit_on(RLIMIT_AS).rlim_cur != RLIM_INFINITY ||
      limit_on(RLIMIT_DATA).rlim_cur != RLIM_INFINITY)
    return false;
  const std::string load = read_file("/proc/loadavg").value_or("");  // Has RUNNING/ALL.
  const std::size_t slash = load.find('/');
  return slash != std::string::npos &&
         std::strtoull(load.c_str() + slash + 1, nullptr, 10) + kAmpleTasks <
             std::min(limit_on(RLIMIT_NPROC).rlim_cur, cgroup_limit_on_tasks());
}

// The user's other processes count too, so near a limit only a try can tell.
void check_tasks() {
  if (has_ample_room_for_tasks()) return;
  std::promise<void> end;
  std::vector<std::thread> threads;
  try {
    for (const auto ended = end.get_future().share(); threads.size() < kTasksNeeded;) {
      threads.emplace_back([ended] { ended.wait(); });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the count tells.
  }
  end.set_value();
  for (std::thread& thread : threads) thread.join();
  if (threads.size() == kTasksNeeded) return;
  throw Error("cannot record",
              fmt::format("it takes {} more threads, and only {} can be started", kTasksNeeded,
                          threads.size()),
              "raise `ulimit -u`, or else `ulimit -v`");
}

}  // namespace

void check_limits() {
  check_size(RLIMIT_STACK, 's', 256 << 10, "a stack");
  check_size(RLIMIT_FSIZE, 'f', 64 << 10, "a file");
  check_size(RLIMIT_DATA, 'd', 32 << 20, "a process's data");
  check_size(RLIMIT_AS, 'v', 64 << 20, "a process's memory");
  check_descriptors();
  check_tasks();
}

std::vector<TightLimit> tight_limits(int recorders) {
  constexpr rlim_t kAmpleMemory = rlim_t{2} << 30;
  const rlim_t our_tasks = rlim_t{kTasksNeeded} * recorders;
  std::vector<TightLimit> limits;
  if (const rlim_t tasks = limit_on(RLIMIT_NPROC).rlim_cur;
      tasks < kAmpleTasks + 2 * (our_tasks - kTasksNeeded) && ::geteuid() != 0) {
    limits.push_back(
        {"threads",
         fmt::format("mixtrace takes up to {} of the {} threads that you may have; if the "
                     "program cannot start one, raise `ulimit -u`",
                     our_tasks, tasks)});
  }
  if (const rlim_t bytes = limit_on(RLIMIT_AS).rlim_cur; bytes < kAmpleMemory) {
    limits.push_back(
        {"memory",
         fmt::format("tracing takes 3 MB for each thread of the {} that the program may map; "
                     "if it runs out of memory, raise `ulimit -v`",
                     byte_size(bytes))});
  }
  return limits;
}

void raise_own_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_NPROC, RLIMIT_CPU}) {
    rlimit limit = limit_on(resource);
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
}

// A new descriptor has the lowest free number, so all below it are taken.
UniqueFd unless_scarce(UniqueFd descriptor) {
  const bool is_scarce =
      descriptor && descriptor.get() + reserve() >= limit_on(RLIMIT_NOFILE).rlim_cur;
  return is_scarce ? UniqueFd() : std::move(descriptor);
}

std::size_t most_requests_at_once() { return reserve() / kDescriptorsPerRequest - 1; }

}  // namespace mixtrace::recorder
