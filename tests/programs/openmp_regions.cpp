// With an argument, the regions are short and repeated, so that only samples see them.
#include <ctime>

volatile int sink;
int rounds = 1;

namespace sim {

__attribute__((noinline)) void step(int seed) {
#pragma omp parallel num_threads(2)  // Outer.
  {
    for (int i = 0; i < rounds; i++) sink = i;
#pragma omp single
    for (int task = 0; task < 3; task++) {
#pragma omp task firstprivate(seed)  // Task.
      for (int i = 0; i < rounds; i++) sink = seed;
    }
  }
  int sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2)  // Loop.
  for (int i = 0; i < 2 * rounds; i++) sum += sink;
  sink = sum;
}

static inline __attribute__((always_inline)) void inlined() {
#pragma omp parallel num_threads(2)  // Inlined.
  for (int i = 0; i < rounds; i++) sink = i;
}

}  // namespace sim

int main(int argc, char**) {
  if (argc > 1) rounds = 100000;
  for (int i = 0; i < 2 || (argc > 1 && std::clock() < CLOCKS_PER_SEC / 2); i++) {
    sim::step(i);
    sim::inlined();
  }
}
