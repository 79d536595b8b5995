// A stencil on a checked N-dimensional grid, as in debug builds of real simulation codes: one tiny
// loop at the bottom of every element access keeps the whole chain of wrappers from being pruned.
// Build: g++ -std=c++20 -O0 grid.cpp. Usage: grid [SWEEPS]
#include <array>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

template <std::size_t Rank>
struct Extents {
  std::array<std::size_t, Rank> sizes;

  std::size_t volume() const {
    return std::accumulate(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies<>{});
  }
  std::size_t checked(std::size_t offset) const {
    assert(offset < volume());
    return offset;
  }
  std::size_t offset(std::size_t row, std::size_t column) const {
    return checked(row * sizes[1] + column);
  }
};

template <typename T, std::size_t Rank>
struct Storage {
  Extents<Rank> extents;
  std::vector<T> values = std::vector<T>(extents.volume());

  template <typename... Index>
  T& at(Index&&... index) {
    return values[extents.offset(std::forward<Index>(index)...)];
  }
};

template <typename T, std::size_t Rank>
struct View {
  Storage<T, Rank>* storage;

  template <typename... Index>
  T& element(Index&&... index) {
    return storage->at(std::forward<Index>(index)...);
  }
  template <typename... Index>
  T& operator()(Index&&... index) {
    return element(std::forward<Index>(index)...);
  }
};

constexpr std::size_t kSide = 256;

void relax(View<double, 2> from, View<double, 2> to) {
  for (std::size_t i = 1; i + 1 < kSide; i++)
    for (std::size_t j = 1; j + 1 < kSide; j++)
      to(i, j) = 0.25 * (from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1));
}

int main(int argc, char** argv) {
  const int sweeps = argc > 1 ? std::atoi(argv[1]) : 40;
  Storage<double, 2> a{{{kSide, kSide}}}, b{{{kSide, kSide}}};
  View<double, 2> from{&a}, to{&b};
  from(kSide / 2, kSide / 2) = 1.0;
  for (int sweep = 0; sweep < sweeps; sweep++, std::swap(from, to)) relax(from, to);
  std::printf("%a\n", from(kSide / 2, kSide / 2));
}
