#include <cstdio>
#include <vector>

namespace grid {
struct Patch {
  int size;
  const double* values;
};
volatile double latest;

double refresh(Patch* patch) {
  if (__builtin_expect(patch->size == 0, 1)) return 0;
  double sum = 0;
  for (int i = 0; i < patch->size; i++) {
    sum += patch->values[i];
    latest = sum;
    if (sum < 0) std::printf("negative: %f\n", sum);
    if (sum < -1) std::printf("low: %f\n", sum);
    if (sum < -2) std::printf("lower: %f\n", sum);
    if (sum < -3) std::printf("lowest: %f\n", sum);
  }
  return sum;
}
}  // namespace grid

double (*volatile callback)(grid::Patch*) = grid::refresh;

int main(int argc, char**) {
  std::vector<double> values(1000, 1.0);
  grid::Patch patch{1000, values.data()};
  double sum = 0;
  for (int i = 0; i < 5; i++) sum += callback(&patch);
  patch.size = 500 * argc;
  sum += grid::refresh(&patch);
  std::printf("%f\n", sum);
}
