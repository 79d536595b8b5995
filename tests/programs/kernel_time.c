// Spends its time in three short functions: in user code, in system calls, and in page faults. It
// prints the CPU time of each, in JSON.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kRounds = 1500, kBlock = 256 << 10, kPage = 4096 };
static volatile unsigned sink;
static char buffer[kBlock];

__attribute__((noinline)) static void in_user_code(void) {
  for (int i = 0; i < 100000; i++) sink = sink + 1;
}

__attribute__((noinline)) static void in_system_calls(int fd) {
  for (int i = 0; i < 16; i++) sink = read(fd, buffer, kBlock);
}

__attribute__((noinline)) static void in_page_faults(volatile char* fresh) {
  for (int at = 0; at < 2 * kBlock; at += kPage) fresh[at] = 1;
}

__attribute__((always_inline)) static inline long lap(void) {
  static long last;
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  const long before = last;
  last = time.tv_sec * 1000000000L + time.tv_nsec;
  return last - before;
}

int main(void) {
  const int fd = open("/dev/zero", O_RDONLY);
  long user = 0, calls = 0, faults = 0;
  for (int round = 0; round < kRounds; round++) {
    char* fresh = mmap(NULL, 2 * kBlock, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    lap();
    in_user_code();
    user += lap();
    in_system_calls(fd);
    calls += lap();
    in_page_faults(fresh);
    faults += lap();
    munmap(fresh, 2 * kBlock);
  }
  printf("{\"in_user_code\": %ld, \"in_system_calls\": %ld, \"in_page_faults\": %ld}\n", user,
         calls, faults);
}
