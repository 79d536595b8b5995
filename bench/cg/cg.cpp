// A program that makes few calls: implicit steps of the heat equation in a cube, each solved by
// conjugate gradients. All of its time is in loops over whole vectors.
// Build: g++ -std=c++20 -O2 cg.cpp. Usage: cg [STEPS]
#include <cstdio>
#include <cstdlib>
#include <vector>

using Vector = std::vector<double>;

constexpr int kSide = 48, kCells = kSide * kSide * kSide;
constexpr double kDiffusion = 4, kTolerance = 1e-16;

struct SparseMatrix {
  std::vector<int> row_starts{0}, columns;
  Vector values;

  void add(int column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }
};

// The walls let no heat through.
SparseMatrix assemble() {
  SparseMatrix matrix;
  for (int cell = 0; cell < kCells; cell++) {
    int neighbours = 0;
    for (const int stride : {1, kSide, kSide * kSide}) {
      for (const int direction : {-1, 1}) {
        const int place = cell / stride % kSide + direction;
        if (place < 0 || place == kSide) continue;
        matrix.add(cell + direction * stride, -kDiffusion);
        neighbours++;
      }
    }
    matrix.add(cell, 1 + neighbours * kDiffusion);
    matrix.row_starts.push_back(static_cast<int>(matrix.columns.size()));
  }
  return matrix;
}

// As if each kernel had a source file of its own.
[[gnu::noinline]] void multiply(const SparseMatrix& matrix, const Vector& x, Vector& result) {
  for (int row = 0; row < kCells; row++) {
    double sum = 0;
    for (int at = matrix.row_starts[row]; at < matrix.row_starts[row + 1]; at++)
      sum += matrix.values[at] * x[matrix.columns[at]];
    result[row] = sum;
  }
}

[[gnu::noinline]] double dot(const Vector& x, const Vector& y) {
  double sum = 0;
  for (int i = 0; i < kCells; i++) sum += x[i] * y[i];
  return sum;
}

[[gnu::noinline]] void combine(const Vector& x, double factor, const Vector& y, Vector& result) {
  for (int i = 0; i < kCells; i++) result[i] = x[i] + factor * y[i];
}

// `x` holds the right-hand side, which is also the first guess. Returns the iterations.
[[gnu::noinline]] int solve(const SparseMatrix& matrix, Vector& x) {
  Vector residual(kCells), product(kCells);
  multiply(matrix, x, product);
  combine(x, -1, product, residual);
  Vector direction = residual;
  int iterations = 0;
  for (double error = dot(residual, residual); error > kTolerance; iterations++) {
    multiply(matrix, direction, product);
    const double length = error / dot(direction, product), previous_error = error;
    combine(x, length, direction, x);
    combine(residual, -length, product, residual);
    error = dot(residual, residual);
    combine(residual, error / previous_error, direction, direction);
  }
  return iterations;
}

int main(int argc, char** argv) {
  const long steps = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 10;
  const SparseMatrix matrix = assemble();
  Vector heat(kCells);
  long iterations = 0;
  for (long step = 0; step < steps; step++) {
    heat[step * 7919 % kCells] += 1;  // A moving source.
    iterations += solve(matrix, heat);
  }
  std::printf("%ld iterations, %a\n", iterations, dot(heat, heat));
}
