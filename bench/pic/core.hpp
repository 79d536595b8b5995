// Grid, fields, particles and the numerical kernels. No MPI and no Python here.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

// Keeps a function a real call, as if it lived in another translation unit.
#if defined(__clang__)
#define PIC_OUTLINE [[gnu::noinline]]
#else
#define PIC_OUTLINE [[gnu::noipa]]
#endif

namespace pic::core {

// Sums over particles are made in fixed point, so they do not depend on the
// order of the particles or on how they are spread over the ranks.
using Fixed = std::int64_t;
inline constexpr double fixed_one = 1 << 30;
inline Fixed to_fixed(double x) { return static_cast<Fixed>(x * fixed_one); }

inline std::uint64_t mix(std::uint64_t z) {
  z += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// The cells [first, last) that one rank owns of a periodic domain. Cells are 1 wide.
struct Layout {
  int global_cells, first, last, ghosts;
  int size() const { return last - first; }
  bool owns(int cell) const { return cell >= first && cell < last; }
};

// Values on the nodes of a layout and on its ghost nodes, addressed by global index.
template <typename T>
class Field {
 public:
  explicit Field(Layout const& l) : origin_{l.first - l.ghosts}, data_(l.size() + 2 * l.ghosts) {}
  T& operator()(int node) { return data_[node - origin_]; }
  T const& operator()(int node) const { return data_[node - origin_]; }
  void zero() { std::fill(data_.begin(), data_.end(), T{}); }

 private:
  int origin_;
  std::vector<T> data_;
};

using Vec3 = std::array<double, 3>;

inline Vec3 cross(Vec3 const& a, Vec3 const& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

struct Particle {
  std::int64_t cell;
  double delta;  // position inside the cell, 0 to 1
  Vec3 v;
};
using ParticleArray = std::vector<Particle>;

// The k-th of n particles of a cell, with a near-Gaussian velocity that depends on (cell, k) only.
PIC_OUTLINE inline Particle make_particle(int cell, int k, int n, double thermal_speed) {
  Particle p{cell, (k + 0.5) / n, {}};
  auto bits = static_cast<std::uint64_t>(cell) << 32 | static_cast<std::uint64_t>(k);
  for (double& v : p.v) {
    bits = mix(bits);
    auto sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff);
    v = 2 * thermal_speed * (sum / 65535.0 - 1.5);
  }
  return p;
}

// Linear (cloud-in-cell) exchange between a particle and the two nodes around it.
struct Interpolator {
  PIC_OUTLINE static std::array<double, 2> weights(Particle const& p) {
    return {1 - p.delta, p.delta};
  }

  PIC_OUTLINE double gather(Field<double> const& f, Particle const& p) const {
    auto w = weights(p);
    return w[0] * f(p.cell) + w[1] * f(p.cell + 1);
  }

  PIC_OUTLINE void scatter(Field<Fixed>& f, Particle const& p) const {
    auto w = weights(p);
    f(p.cell) += to_fixed(w[0]);
    f(p.cell + 1) += to_fixed(w[1]);
  }
};

// A weak drag on the ions.
class Friction {
 public:
  // Makes the next `calls` calls of factor() slow. Their results do not change.
  void stall(int calls, int iterations) {
    slow_calls_ = calls;
    iterations_ = iterations;
  }

  // PLANTED: a few nanoseconds per call, except during a stall. The slow path calls
  // nothing, so only this function's own time gives it away.
  PIC_OUTLINE double factor(double speed) {
    if (slow_calls_ > 0) {
      --slow_calls_;
      double root = 1;
      for (int i = 0; i < iterations_; ++i) root = (root + (2 + speed * speed) / root) / 2;
      root_ = root;
    }
    return 1 - 1e-6 * speed * speed;
  }

 private:
  int slow_calls_ = 0, iterations_ = 0;
  double root_ = 0;
};

// Boris scheme for ions of unit charge and mass in a uniform magnetic field.
template <typename Interp>
class BorisPusher {
 public:
  BorisPusher(double dt, Vec3 const& b)
      : dt_{dt}, t_{b[0] * dt / 2, b[1] * dt / 2, b[2] * dt / 2} {}

  PIC_OUTLINE void push(ParticleArray& particles, Field<double> const& e,
                        Friction& friction) const {
    std::for_each(particles.begin(), particles.end(), [&](Particle& p) {
      p.v[0] *= friction.factor(p.v[0]);
      accelerate(p, interp_.gather(e, p));
      drift(p);
    });
  }

 private:
  PIC_OUTLINE void accelerate(Particle& p, double ex) const {
    double const s = 2 / (1 + t_[0] * t_[0] + t_[1] * t_[1] + t_[2] * t_[2]);
    p.v[0] += ex * dt_ / 2;
    Vec3 const a = cross(p.v, t_);
    Vec3 const b = cross({p.v[0] + a[0], p.v[1] + a[1], p.v[2] + a[2]}, t_);
    p.v = {p.v[0] + s * b[0] + ex * dt_ / 2, p.v[1] + s * b[1], p.v[2] + s * b[2]};
  }

  PIC_OUTLINE void drift(Particle& p) const {
    double const x = p.delta + p.v[0] * dt_;
    int const shift = (x >= 1) - (x < 0);  // less than a cell per step, see check_cfl
    p.cell += shift;
    p.delta = x - shift;
  }

  double dt_;
  Vec3 t_;
  Interp interp_;
};

// PLANTED: three constants go through the heap for every node of every filter pass.
PIC_OUTLINE inline std::vector<double> filter_weights() { return {0.25, 0.5, 0.25}; }

PIC_OUTLINE inline double binomial(Field<double> const& f, int node) {
  auto const w = filter_weights();
  return w[0] * f(node - 1) + w[1] * f(node) + w[2] * f(node + 1);
}

}  // namespace pic::core
