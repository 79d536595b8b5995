// Functions of which the compiler makes several, and several functions that share a name. With
// "busy", each piece of work is short and repeated, so that only samples see it.
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <functional>
#include <string_view>

#define KEEP __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

volatile int sink;
int rounds = 1;

static INLINE void spin() {
  for (int i = 0; i < rounds; i++) sink = i;
}

// GCC splits it after the test.
void refresh(int depth) {
  if (__builtin_expect(depth == 0, 1)) return;
  for (int i = 0; i < rounds; i++) {
    sink = i;
    if (sink < 0) std::printf("negative: %d\n", sink);
    if (sink < -1) std::printf("low: %d\n", sink);
    if (sink < -2) std::printf("lower: %d\n", sink);
    if (sink < -3) std::printf("lowest: %d\n", sink);
  }
  sink = getppid();
}
void (*volatile refresher)(int) = refresh;

struct First {
  virtual void other() {}
};
struct Second {
  virtual void large() = 0;
  virtual void small() = 0;
  virtual Second* covariant() = 0;
};
struct Both : First, Second {
  KEEP void large() override { spin(); }
  void small() override { sink = 0; }  // GCC copies it into its thunk.
  KEEP Both* covariant() override {
    spin();
    return this;
  }
};
Both both;
Second* volatile second = &both;

// Clang gives both lambdas the number 0.
inline KEEP void by_signature() {
  const auto whole = [](int) KEEP { spin(); };
  const auto real = [](double) KEEP { spin(); };
  whole(sink);
  real(sink);
  real(sink);
}
KEEP void overloaded(int) {
  []() KEEP { spin(); }();
}
KEEP void overloaded(double) {
  []() KEEP { spin(); }();
}
template <typename T>
KEEP void instance(T) {
  [](T) KEEP { spin(); }(sink);
}
KEEP void call(const std::function<void()>& function) { function(); }
KEEP void erased() {
  call([] { sink = 1; });
  for (int i = 0; i < 2; i++) call([] { sink = 2; });
}
static const auto rise = []() __attribute__((always_inline)) {
  for (int i = 0; i < rounds; i++) sink = i;
};
static const auto fall = []() __attribute__((always_inline)) {
  for (int i = 0; i < rounds; i++) sink = -i;
};

KEEP void solve(double) { usleep(20000); }  // The solver.
KEEP void solve() {
  solve(sink);
  sink = 0;
}
template <int Level>
KEEP void cycle() {
  spin();
  if constexpr (Level > 0) cycle<Level - 1>();
  sink = 0;
}

KEEP void work() {
  for (int i = 0; i < 3; i++) refresher(i);
  refresh(sink | 1);
  second->large();
  second->small();
  second->covariant();
  by_signature();
  overloaded(1);
  overloaded(1.0);
  instance(1);
  instance(1.0);
  erased();
  rise();
  fall();
  cycle<3>();
}

int main(int argc, char** argv) {
  solve();
  const bool is_busy = argc > 1 && std::string_view(argv[1]) == "busy";
  if (is_busy) rounds = 10000;
  do {
    work();
  } while (is_busy && std::clock() < CLOCKS_PER_SEC);
}
