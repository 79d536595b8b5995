#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>

constexpr int kSlowCalls = 20;
constexpr std::size_t kBlock = 16 << 20;
enum Way { kQuick, kSpin, kSleep, kLock, kTouch, kThrow };

std::mutex table;
char* fresh;
volatile double sink;

[[gnu::noipa]] void work(Way way) {
  const std::lock_guard lock(table);
  const int passes = way == kSpin || way == kThrow ? 1500000 : 2;
  double x = sink;
  for (int i = 0; i < passes; i++) x = x * 0.999999 + 0.5;
  sink = x;
  if (way == kSleep) usleep(2000);
  if (way == kTouch) std::memset(fresh, 1, kBlock);
  if (way == kThrow) throw 1;
}

[[gnu::noipa]] void update(Way way) {
  work(way);
  sink = 0;
}

[[gnu::noipa]] void quick_phase() {
  for (int i = 0; i < 10000000; i++) update(kQuick);
}

[[gnu::noipa]] void slow_phase(Way way) {
  for (int i = 0; i < kSlowCalls; i++) {
    fresh = static_cast<char*>(
        mmap(nullptr, kBlock, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(fresh, kBlock, MADV_NOHUGEPAGE);
    std::atomic<bool> held = way != kLock;
    std::thread holder([&] {
      if (held) return;
      const std::lock_guard lock(table);
      held = true;
      usleep(30000);
    });
    while (!held) usleep(100);
    try {
      update(way);
    } catch (int) {
      std::puts("caught");
    }
    holder.join();
    munmap(fresh, kBlock);
  }
}

int main(int, char** argv) {
  const std::string how = argv[1];
  quick_phase();
  if (how == "signals-blocked") {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::thread(slow_phase, kSpin).join();
  } else if (how == "child") {
    if (fork() == 0) slow_phase(kSpin);
    wait(nullptr);
  } else {
    slow_phase(how == "sleep"   ? kSleep
               : how == "lock"  ? kLock
               : how == "touch" ? kTouch
               : how == "throw" ? kThrow
                                : kSpin);
  }
}
