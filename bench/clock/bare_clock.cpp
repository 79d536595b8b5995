// Prints the nanoseconds that one reading of the cycle counter takes.
#include <chrono>
#include <cstdio>

#include "arch/code_facts.h"

int main() {
  constexpr int kReadings = 10'000'000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kReadings; i++) mixtrace::planner::read_cycle_counter();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", time.count() / kReadings);
}
