// Exceptions, coroutines and programs that look at their own stack.
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <coroutine>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <future>
#include <mutex>
#include <stdexcept>

#include "scenario.h"

extern "C" {

TRACED void leaf() { FILLER(); }
TRACED void thrower() { throw std::runtime_error("thrown"); }
TRACED void cleanup() { puts("cleanup"); }

struct Guard {
  ~Guard() { cleanup(); }
};

TRACED void guarded(void (*inner)()) {
  const Guard guard;
  inner();
}

TRACED void catching(void (*inner)()) {
  try {
    guarded(inner);
  } catch (const std::exception& error) {
    puts(error.what());
  }
  leaf();
  BARRIER();
}

TRACED int compare(const void*, const void*) {
  thrower();
  return 0;
}
TRACED void sorting() {
  int numbers[] = {2, 1};
  qsort(numbers, 2, sizeof numbers[0], compare);
  BARRIER();
}
void through_c() { catching(sorting); }

TRACED void once() {
  static std::once_flag flag;
  std::call_once(flag, thrower);
}
void through_call_once() {
  catching(once);
  catching(once);
}

TRACED void elsewhere() { std::async(std::launch::async, thrower).get(); }
void from_a_thread() { catching(elsewhere); }

TRACED void on_fault(int) { throw std::runtime_error("fault"); }
TRACED int load(const volatile int* pointer) { return *pointer + 1; }
TRACED void faulting() { printf("%d\n", load(nullptr)); }
void from_a_signal() {
  struct sigaction action {};
  action.sa_handler = on_fault;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  catching(faulting);
  catching(faulting);
}

TRACED void on_terminate() {
  puts(std::current_exception() ? "terminated" : "no exception");
  fflush(stdout);
  _exit(0);
}
void uncaught() {
  std::set_terminate(on_terminate);
  guarded(thrower);
}

TRACED void descend(int depth) {
  if (depth == 0) thrower();
  if (depth > 0) descend(depth - 1);
  BARRIER();
}
void beyond_the_depth_limit() {
  catching([] { descend(3000); });
}

static sem_t started;
TRACED void spin() {
  sem_post(&started);
  for (;;) {
    leaf();
    pthread_testcancel();
  }
}
TRACED void* cancelled_thread(void*) {
  try {
    guarded(spin);
  } catch (...) {
    puts("passing");
    throw;
  }
  return nullptr;
}
void forced_unwinding() {
  pthread_t thread{};
  void* result = nullptr;
  sem_init(&started, 0, 0);
  pthread_create(&thread, nullptr, cancelled_thread, nullptr);
  sem_wait(&started);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  printf("%d\n", result == PTHREAD_CANCELED);
}

static void print_function_at(const void* address) {
  Dl_info info{};
  puts(dladdr(address, &info) != 0 && info.dli_sname != nullptr ? info.dli_sname : "?");
}
TRACED void print_stack() {
  void* frames[32];
  const int count = backtrace(frames, 32);
  for (int i = 0; i < count; i++) print_function_at(frames[i]);
}
TRACED void print_caller() {
  print_function_at(__builtin_return_address(0));
  BARRIER();
}
TRACED void on_user_signal(int) { guarded(print_stack); }
void own_stack() {
  catching(print_stack);
  catching(print_caller);
  signal(SIGUSR1, on_user_signal);
  raise(SIGUSR1);
}
}

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    static void unhandled_exception() { puts("failed"); }
  };
  std::coroutine_handle<promise_type> handle;
};

Task steps() {
  for (int step = 0; step < 3; step++) {
    leaf();
    co_await std::suspend_always();
  }
  guarded(thrower);
}

void coroutine() {
  const Task task = steps();
  while (!task.handle.done()) std::thread([&] { task.handle.resume(); }).join();
  task.handle.destroy();
}

int main(int argc, char** argv) {
  SCENARIO(through_c)
  SCENARIO(through_call_once)
  SCENARIO(from_a_thread)
  SCENARIO(from_a_signal)
  SCENARIO(uncaught)
  SCENARIO(beyond_the_depth_limit)
  SCENARIO(forced_unwinding)
  SCENARIO(own_stack)
  SCENARIO(coroutine)
  return 2;
}
