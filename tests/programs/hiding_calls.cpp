// Hot functions whose one slow call is hard to find. The first argument says which, and the second
// is how many microseconds it takes. The program prints how long that call really took.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

#define TRACED extern "C" __attribute__((noinline))

namespace {

constexpr long kHugePage = 2 << 20, kHugePages = 60;
volatile long sink;

[[gnu::always_inline]] inline long micros(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

}  // namespace

// Each fault clears a whole huge page, so a slow call has few of them, and hardly any user time.
TRACED void touch(volatile char* memory, long pages) {
  for (long page = 0; page < pages; page++) memory[page * kHugePage] = 1;
}

TRACED long work(long time) {
  if (time < 0) {
    std::printf("%d\n", getpid());
    std::fflush(stdout);
    for (;;) pause();
  }
  if (time == 0) return 1;
  for (const long end = micros(CLOCK_THREAD_CPUTIME_ID) + time;
       micros(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (int i = 0; i < 20000; i++) sink = sink + 1;
  }
  return 2;
}

// Neither is on the stack while work() runs, and no instruction names them.
TRACED long forward(long time) { return work(time * sink); }
long (*volatile next)(long) = forward;
TRACED long dispatch(long time) {
  sink = 1;
  return next(time);
}
long (*volatile first)(long) = dispatch;

int main(int /*argc*/, char** argv) {
  char* const memory = static_cast<char*>(std::aligned_alloc(kHugePage, kHugePages * kHugePage));
  madvise(memory, kHugePages * kHugePage, MADV_HUGEPAGE);
  for (int i = 0; i < 400000; i++) touch(memory, first(0));
  const std::string what = argv[1];
  const long start = micros(CLOCK_MONOTONIC), cpu_start = micros(CLOCK_THREAD_CPUTIME_ID);
  if (what == "faults") touch(memory, kHugePages);
  if (what == "jumps") first(std::atol(argv[2]));
  if (what == "hang") first(-1);
  std::printf("%ld %ld\n", micros(CLOCK_THREAD_CPUTIME_ID) - cpu_start,
              micros(CLOCK_MONOTONIC) - start);
  std::free(memory);
}
