// 50,000 templated functions, of which none runs: what a tracer costs here is its start-up.
// Build: g++ -std=c++20 -O0 many.cpp
#include <cstddef>
#include <utility>

// The linter would take minutes over all of them, and learn no more.
#ifdef __clang_analyzer__
constexpr std::size_t kSide = 2;
#else
constexpr std::size_t kSide = 100;
#endif

namespace simulation::kernels {

template <std::size_t Group, std::size_t Member>
struct Stencil {
  static double weight(double x) { return x * Member + Group; }
  static double clamp(double x, double limit) { return x > limit ? limit : weight(x); }
  static double sum(const double* values, int count) {
    double total = 0;
    for (int i = 0; i < count; i++) total += clamp(values[i], total + Member);
    return total;
  }
  static double mean(const double* values, int count) { return sum(values, count) / count; }
  static void relax(double* values, int count) {
    for (int i = 1; i < count; i++) {
      if (values[i] < 0) values[i] = mean(values, i);
    }
  }
};

template <std::size_t Group, std::size_t... Members>
void run_group(double* values, int count, std::index_sequence<Members...> /*members*/) {
  (Stencil<Group, Members>::relax(values, count), ...);
}

template <std::size_t... Groups>
void run_all(double* values, int count, std::index_sequence<Groups...> groups) {
  (run_group<Groups>(values, count, groups), ...);
}

}  // namespace simulation::kernels

int main(int argc, char** /*argv*/) {
  double values[4] = {};
  if (argc > 1) simulation::kernels::run_all(values, 4, std::make_index_sequence<kSide>{});
}
