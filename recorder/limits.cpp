#include "recorder/limits.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <system_error>
#include <thread>
#include <vector>

#include "utils/error.h"
#include "utils/log.h"
#include "utils/text.h"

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

// A limit on bytes: what it must be for a trace to come about, in the shell's units.
void check_size(decltype(RLIMIT_AS) resource, char option, rlim_t least, std::string_view of_what) {
  const rlim_t limit = limit_on(resource).rlim_cur;
  if (limit >= least) return;
  throw Error("cannot record", fmt::format("{} may have only {}", of_what, byte_size(limit)),
              fmt::format("raise `ulimit -{}` to {} or more", option, least / 1024));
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
  check_size(RLIMIT_STACK, 's', 256 << 10, "a stack");
  check_size(RLIMIT_FSIZE, 'f', 64 << 10, "a file");
  check_size(RLIMIT_DATA, 'd', 32 << 20, "a process's data");
  check_size(RLIMIT_AS, 'v', 64 << 20, "a process's memory");
  check_descriptors();
  check_tasks();
}

void warn_of_tight_limits() {
  constexpr rlim_t kAmpleTasks = 256, kAmpleMemory = rlim_t{2} << 30;
  if (const rlim_t tasks = limit_on(RLIMIT_NPROC).rlim_cur;
      tasks < kAmpleTasks && ::geteuid() != 0) {
    log::warn(
        fmt::format("mixtrace takes up to {} of the {} threads that you may have; if the "
                    "program cannot start one, raise `ulimit -u`",
                    kTasksNeeded, tasks));
  }
  if (const rlim_t bytes = limit_on(RLIMIT_AS).rlim_cur; bytes < kAmpleMemory) {
    log::warn(
        fmt::format("tracing takes 3 MB for each thread of the {} that the program may map; "
                    "if it runs out of memory, raise `ulimit -v`",
                    byte_size(bytes)));
  }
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
