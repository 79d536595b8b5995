// Names that are hard to demangle: lambdas, operators, C++20 forms, and one symbol of over 10 kB.
#include <cstdio>
#include <utility>

namespace grid {
namespace {
int hidden(int x) { return x + 1; }
}  // namespace

template <class Indices>
struct Stencil {
  static int apply(int x) { return hidden(x); }
};

struct Cell {
  int v;
  int operator()(int x) const { return v + x; }
  int operator<=>(Cell const& other) const { return v - other.v; }
};

template <double Weight>
int weighted(int x) {
  return int(x * Weight);
}

template <Cell C>
int from_cell(int x) {
  return C.v + x;
}

[[gnu::abi_tag("v2")]] int tagged(int x) { return x * 2; }

template <class F>
auto twice(F f, int x) -> decltype(f(f(x))) {
  return f(f(x));
}
}  // namespace grid

extern "C" int f(int x) { return x - 1; }  // also the mangled name of the type float

int main() {
  using namespace grid;
  int x = Stencil<std::make_index_sequence<2000>>::apply(1);
  x += Cell{2}(x) + (Cell{3} <=> Cell{1}) + weighted<0.5>(x) + from_cell<Cell{4}>(x) + tagged(x);
  x += twice([](auto y) { return y + 1; }, x) + twice([]<class T>(T y) { return y * 2; }, x);
  std::printf("%d\n", f(x));
}
