// Makes outer() and inner() hot, so that their hooks rest, and then has one call of them do
// something slow and awkward. The first argument says what, and the second for how many
// microseconds.
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

#include "testing/assembly.h"

#define TRACED extern "C" __attribute__((noinline))

using Action = void (*)();

namespace {

long slow_micros;
volatile unsigned sink;
Action volatile nothing;

[[gnu::always_inline]] inline long cpu_micros() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

[[gnu::always_inline]] inline void compute() {
  for (const long end = cpu_micros() + slow_micros; cpu_micros() < end;) {
    for (int i = 0; i < 20000; i++) sink = sink + 1;
  }
}

}  // namespace

TRACED void inner(bool is_slow, Action action) {
  if (is_slow) compute();
  if (action != nullptr) action();
  sink = sink + 1;
}

TRACED void outer(bool is_slow, Action action) {
  inner(is_slow, action);
  sink = sink + 1;
}

TRACED void descend(int depth, bool is_slow) {
  depth > 0 ? descend(depth - 1, is_slow) : outer(is_slow, nothing);
  sink = sink + 1;
}

TRACED void warm_up() {
  for (int i = 0; i < 400000; i++) descend(1, false);
}

TRACED void seldom_called() { compute(); }

TRACED void print_frames() {
  void* frames[64];
  std::printf("%d frames\n", backtrace(frames, 64));
}

jmp_buf landing;
TRACED void jump_out() { longjmp(landing, 1); }

ucontext_t scheduler, fibers[2];
int running;
TRACED void yield() { swapcontext(&fibers[running], &scheduler); }
TRACED void fiber() {
  for (int round = 0; round < 3; round++) outer(true, yield);
}

TRACED void run_fibers() {
  static char stacks[2][256 << 10];
  for (running = 0; running < 2; running++) {
    getcontext(&fibers[running]);
    fibers[running].uc_stack = {stacks[running], 0, sizeof stacks[0]};
    fibers[running].uc_link = &scheduler;
    makecontext(&fibers[running], fiber, 0);
  }
  for (int turn = 0; turn < 8; turn++) swapcontext(&scheduler, &fibers[running = turn % 2]);
}

// While these run, the stack of the resting calls is switched out, or lent to a child.
TRACED void compute_in_fiber() { compute(); }
TRACED void switch_away() {
  static char stack[256 << 10];
  if (fibers[0].uc_link == nullptr) return;
  fibers[0].uc_stack = {stack, 0, sizeof stack};
  makecontext(&fibers[0], compute_in_fiber, 0);
  swapcontext(&scheduler, &fibers[0]);
}
bool is_lending;
TRACED void lend_to_child() {
  // NOLINTNEXTLINE(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork)
  if (is_lending && vfork() == 0) usleep(slow_micros), _exit(0);  // NOLINT
  sink = sink + 1;
}
TRACED void leave_the_stack(Action action) {
  for (int i = 0; i < 400000; i++) outer(false, action);
  getcontext(&fibers[0]);
  fibers[0].uc_link = &scheduler;
  is_lending = true;
  outer(false, action);
}

struct Cleanup {
  ~Cleanup() { std::puts("cleaned up"); }
};
std::atomic<bool> is_waiting;
TRACED void wait_for_ever() {
  is_waiting = true;
  for (;;) pause();
}
TRACED void* cancelled(void* /*unused*/) {
  const Cleanup cleanup;
  outer(true, wait_for_ever);
  return nullptr;
}

TRACED void handler(int /*number*/) {
  outer(true, nothing);
  sink = sink + 1;
}
TRACED void raise_signal() { raise(SIGUSR1); }

TRACED void throw_many() {
  for (const long end = cpu_micros() + slow_micros; cpu_micros() < end;) {
    try {
      throw 1;
    } catch (int) {
      sink = sink + 1;
    }
  }
}

TRACED void crash() { *static_cast<volatile int*>(nullptr) = 1; }  // NOLINT

TRACED void hang() {
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  for (;;) pause();
}

// Waits by a system call of its own, as OpenMP's runtime does.
TRACED void nap_without_library() {
  const timespec time{0, slow_micros * 1000};
  bool are_flags_kept = false;
  SLEEP_IN_PLACE(&time, are_flags_kept);
  std::printf("flags kept: %d\n", are_flags_kept);
}

volatile sig_atomic_t profiled;
TRACED void profile(int /*number*/) {
  void* frames[64];
  if (backtrace(frames, 64) > 2) profiled = profiled + 1;
}

TRACED void jump_from_handler(int /*number*/) { longjmp(landing, 1); }

// The jump leaves the mask as it was in the handler.
TRACED void abandon_handler(int flags) {
  struct sigaction action {};
  action.sa_handler = jump_from_handler;
  action.sa_flags = SA_ONSTACK | flags;
  sigaction(SIGUSR1, &action, nullptr);
  if (setjmp(landing) == 0) raise(SIGUSR1);
}

// No handler asks for it, so it need not be usable.
TRACED void set_bad_signal_stack() {
  constexpr std::size_t kSize = 64 << 10;
  const stack_t stack{mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
                      kSize};
  sigaltstack(&stack, nullptr);
}

// Together the threads have more slow calls than there are marks, but one after the other.
TRACED void run_crowd() {
  constexpr int kThreads = 40;
  pthread_barrier_t end;
  pthread_barrier_init(&end, nullptr, kThreads + 1);
  std::vector<std::thread> threads;
  std::atomic<int> finished = 0;
  for (int count = 1; count <= kThreads; count++) {
    threads.emplace_back([&] {
      descend(500, true);
      finished++;
      pthread_barrier_wait(&end);
    });
    while (finished < count) usleep(1000);
  }
  pthread_barrier_wait(&end);
  for (std::thread& thread : threads) thread.join();
}

TRACED void scenario(const std::string& what) {
  if (what == "callee") outer(false, seldom_called);
  if (what == "backtrace") outer(true, print_frames);
  if (what == "recursion") descend(300, true);
  if (what == "fibers") run_fibers();
  if (what == "exceptions") outer(false, throw_many);
  if (what == "crash") outer(true, crash);
  if (what == "hang") outer(false, hang);
  if (what == "raw") outer(false, nap_without_library);
  if (what == "longjmp") {
    for (volatile int round = 0; round < 3; round = round + 1) {
      if (setjmp(landing) == 0) outer(true, jump_out);
    }
  }
  if (what == "cancel") {
    pthread_t thread;
    pthread_create(&thread, nullptr, cancelled, nullptr);
    while (!is_waiting) usleep(1000);
    usleep(3 * slow_micros);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
  }
  if (what == "handler") {
    struct sigaction action {};
    action.sa_handler = handler;
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, nullptr);
    outer(false, raise_signal);
  }
  if (what == "switch") leave_the_stack(switch_away);
  if (what == "vfork") leave_the_stack(lend_to_child);
  if (what == "abyss") descend(3000, true);
  if (what == "crowd") run_crowd();
  if (what == "altstack") set_bad_signal_stack(), outer(true, nothing);
  if (what == "nodefer") abandon_handler(SA_NODEFER), outer(true, nothing);
  if (what == "abandon") abandon_handler(0), usleep(slow_micros), outer(true, nothing);
  if (what == "spawn") {
    std::printf("status %d\n", std::system("exit 3"));
    outer(true, nothing);
  }
  if (what == "profiler") {
    profile(0);  // The first backtrace loads a library.
    signal(SIGPROF, profile);
    const itimerval often{{0, 1000}, {0, 1000}}, never{};
    setitimer(ITIMER_PROF, &often, nullptr);
    while (profiled < 20) outer(true, nothing);
    setitimer(ITIMER_PROF, &never, nullptr);
  }
  sink = sink + 1;
}

int main(int /*argc*/, char** argv) {
  slow_micros = std::atol(argv[2]);
  warm_up();
  scenario(argv[1]);
  std::puts("done");
}
