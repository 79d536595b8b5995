#include "recorder/limits.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <system_error>
#include <thread>
#include <vector>

#include "utils/error.h"

namespace mixtrace::recorder {
namespace {

constexpr rlim_t kOwnDescriptors = 20;  // And one for each CPU, for the scheduler's events.
constexpr rlim_t kLeastReserve = 16, kGreatestReserve = 1024, kDescriptorsPerRequest = 4;

// Our threads, the witness, a rank's recorder and the program itself.
constexpr int kTasksNeeded = 8;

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

// The user's other processes count too, and a cgroup may have a limit. Only a try can tell.
void check_tasks() {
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
  check_descriptors();
  check_tasks();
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
