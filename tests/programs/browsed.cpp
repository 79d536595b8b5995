// A call tree too large for a screen, with its slow part last, and many calls of which one is slow.
#include <unistd.h>

#include <utility>

namespace simulation::electromagnetic_fields::boundary_conditions {

template <typename Grid, typename Element>
struct AbsorbingLayer {
  static int apply(int step) { return step; }
};

}  // namespace simulation::electromagnetic_fields::boundary_conditions

extern "C" {

void 计算() {}

int step(int number) {
  if (number == 54321) usleep(500000);
  return number;
}

void solve() {
  for (int number = 0; number < 70000; number++) step(number);
}

int descend(int levels) { return levels == 0 ? 0 : step(0) + descend(levels - 1) + step(0); }

#define CHORE(name) \
  void name() { step(0); }
#define EACH(make, group) \
  make(group##0) make(group##1) make(group##2) make(group##3) make(group##4) make(group##5)
#define ALL(make) EACH(make, chore_a) EACH(make, chore_b) EACH(make, chore_c) EACH(make, chore_d)
#define CALL(name) name();
ALL(CHORE)
}

int main() {
  using simulation::electromagnetic_fields::boundary_conditions::AbsorbingLayer;
  ALL(CALL)
  计算();
  descend(40);
  solve();
  return AbsorbingLayer<std::pair<long, double>, std::pair<float, unsigned>>::apply(0);
}
