// The hybrid model: kinetic ions, massless isothermal electrons.
#pragma once

#include "parallel.hpp"

#include <utility>

namespace pic::solver {

struct Parameters {
  int cells, particles_per_cell, filter_passes;
  double dt, thermal_speed, electron_temperature;
  core::Vec3 magnetic_field;
};

struct State {
  core::Layout layout;
  core::ParticleArray ions{};
  core::Field<double> density{layout}, electric{layout};
  core::Friction friction{};
};

struct CflViolation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

PIC_OUTLINE inline void check_cfl(double speed, double dt) {
  if (speed * dt >= 1) throw CflViolation{"a particle could cross more than one cell per step"};
}

class ISolver {
 public:
  virtual ~ISolver() = default;
  virtual void advance_level(State&) = 0;
};

template <typename Interp>
class HybridSolver final : public ISolver {
 public:
  PIC_OUTLINE HybridSolver(Parameters const& p, mpi::Messenger const& messenger)
      : params_{p},
        messenger_{messenger},
        pusher_{p.dt, p.magnetic_field},
        counts_{messenger.layout},
        scratch_{messenger.layout} {
    check_cfl(6 * p.thermal_speed, p.dt);
  }

  PIC_OUTLINE void advance_level(State& s) override {
    deposit(s.ions);
    messenger_.fill_ghosts(counts_);
    solve_fields(s);
    pusher_.push(s.ions, s.electric, s.friction);
    messenger_.migrate(s.ions);
  }

 private:
  PIC_OUTLINE void deposit(core::ParticleArray const& ions) {
    counts_.zero();
    for (auto const& p : ions) interp_.scatter(counts_, p);
  }

  // Smooths the density, then applies Ohm's law: E = -Te grad(n) / n.
  PIC_OUTLINE void solve_fields(State& s) {
    auto const [cells, first, last, ghosts] = s.layout;
    for (int i = first - ghosts; i < last + ghosts; ++i)
      s.density(i) = counts_(i) / (core::fixed_one * params_.particles_per_cell);
    for (int pass = 1; pass <= params_.filter_passes; ++pass) {
      // Each pass uses up one ghost node on either side; two are left at the end.
      for (int i = first - ghosts + pass; i < last + ghosts - pass; ++i)
        scratch_(i) = core::binomial(s.density, i);
      std::swap(scratch_, s.density);
    }
    for (int i = first; i <= last; ++i)
      s.electric(i) = -params_.electron_temperature * (s.density(i + 1) - s.density(i - 1)) /
                      (2 * std::max(s.density(i), 1e-3));
  }

  Parameters params_;
  mpi::Messenger messenger_;
  Interp interp_;
  core::BorisPusher<Interp> pusher_;
  core::Field<core::Fixed> counts_;
  core::Field<double> scratch_;
};

}  // namespace pic::solver
