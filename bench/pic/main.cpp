// A 1-D hybrid particle-in-cell simulation, configured and observed from embedded Python.
#include <pybind11/embed.h>
#include <pybind11/eval.h>
#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include "solver.hpp"

#include <bit>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>

namespace py = pybind11;

namespace pic {

class Simulator;

struct Config {
  solver::Parameters params;
  int steps, dump_every, stall_calls, stall_iterations;
  std::string output;
  std::function<double(double)> density;
  std::function<void(Simulator*, int)> diagnostic;
};

struct Arguments {
  std::string config_path;
  std::vector<std::pair<std::string, std::string>> overrides;
};

PIC_OUTLINE Config read_config(Arguments const& args) {
  py::dict scope = py::module_::import("__main__").attr("__dict__");
  py::eval_file(args.config_path, scope);
  for (auto const& [name, value] : args.overrides) {
    if (!scope.contains(name)) throw std::invalid_argument{"no setting named " + name};
    bool const is_text = py::isinstance<py::str>(scope[name.c_str()]);
    scope[name.c_str()] = is_text ? py::object{py::str(value)} : py::eval(value);
  }

  Config c{};
  auto read = [&scope]<typename T>(char const* key, T& into) { into = scope[key].cast<T>(); };
  read("cells", c.params.cells);
  read("particles_per_cell", c.params.particles_per_cell);
  read("filter_passes", c.params.filter_passes);
  read("dt", c.params.dt);
  read("thermal_speed", c.params.thermal_speed);
  read("electron_temperature", c.params.electron_temperature);
  read("magnetic_field", c.params.magnetic_field);
  read("steps", c.steps);
  read("dump_every", c.dump_every);
  read("stall_calls", c.stall_calls);
  read("stall_iterations", c.stall_iterations);
  read("output", c.output);
  read("density", c.density);
  read("diagnostic", c.diagnostic);
  return c;
}

class Simulator {
 public:
  Simulator(Config config, mpi::World const& world)
      : config_{std::move(config)},
        world_{world},
        state_{split(config_.params, world)},
        writer_{config_.output} {}

  PIC_OUTLINE void initialize() {
    load_particles();
    while (!solver_) {
      try {
        solver_ = std::make_unique<solver::HybridSolver<core::Interpolator>>(
            config_.params, mpi::Messenger{world_, state_.layout});
      } catch (solver::CflViolation const& e) {
        config_.params.dt /= 2;
        if (rank() == 0) std::printf("%s: dt lowered to %g\n", e.what(), config_.params.dt);
      }
    }
  }

  PIC_OUTLINE void run() {
    for (int step = 1; step <= config_.steps; ++step) {
      if (step == config_.steps - config_.steps / 4 && rank() == world_.size() - 1)
        state_.friction.stall(config_.stall_calls, config_.stall_iterations);
      solver_->advance_level(state_);
      diagnose(step);
      if (config_.dump_every > 0 && step % config_.dump_every == 0) dump(step);
    }
  }

  // Mean over all ions. Collective; called from Python.
  PIC_OUTLINE double kinetic_energy() const {
    core::Fixed local = 0;
    for (auto const& p : state_.ions)
      local += core::to_fixed((p.v[0] * p.v[0] + p.v[1] * p.v[1] + p.v[2] * p.v[2]) / 2);
    return world_.sum(local) / (core::fixed_one * total_particles_);
  }

  // Smoothed density on one of this rank's cells. Called from Python.
  PIC_OUTLINE double density_at(int cell) const {
    if (!state_.layout.owns(cell)) throw std::out_of_range{"cell is not on this rank"};
    return state_.density(cell);
  }

  PIC_OUTLINE void summarize() const {
    std::uint64_t local = 0;
    for (auto const& p : state_.ions) {
      std::uint64_t h = p.cell;
      for (double x : {p.delta, p.v[0], p.v[1], p.v[2]})
        h = core::mix(h ^ std::bit_cast<std::uint64_t>(x));
      local += h;
    }
    auto const checksum = world_.sum(local);
    std::fprintf(stderr, "rank %d holds %zu particles, sent %" PRIu64 " bytes\n", rank(),
                 state_.ions.size(), world_.bytes_sent());
    if (rank() == 0)
      std::printf("steps %d particles %" PRIu64 " checksum %016" PRIx64 "\n", config_.steps,
                  total_particles_, checksum);
  }

  int rank() const { return world_.rank(); }
  int steps() const { return config_.steps; }
  int first_cell() const { return state_.layout.first; }
  int cell_count() const { return state_.layout.size(); }

 private:
  // PLANTED: equal numbers of cells, hence unequal numbers of particles.
  static core::Layout split(solver::Parameters const& p, mpi::World const& world) {
    auto edge = [&](long rank) { return static_cast<int>(rank * p.cells / world.size()); };
    int const ghosts = p.filter_passes + 2;
    if (p.filter_passes < 0 || p.cells / world.size() < ghosts)
      throw std::invalid_argument{"need filter_passes >= 0 and filter_passes + 2 cells per rank"};
    return {p.cells, edge(world.rank()), edge(world.rank() + 1), ghosts};
  }

  PIC_OUTLINE void load_particles() {
    auto const& p = config_.params;
    for (int cell = state_.layout.first; cell < state_.layout.last; ++cell) {
      int const n = std::lround(p.particles_per_cell * config_.density((cell + 0.5) / p.cells));
      for (int k = 0; k < n; ++k)
        state_.ions.push_back(core::make_particle(cell, k, n, p.thermal_speed));
    }
    total_particles_ = world_.sum(state_.ions.size());
  }

  PIC_OUTLINE void diagnose(int step) { config_.diagnostic(this, step); }

  PIC_OUTLINE void dump(int step) const {
    writer_.write("density_" + std::to_string(step), state_.density, state_.layout);
    writer_.write("electric_" + std::to_string(step), state_.electric, state_.layout);
  }

  Config config_;
  mpi::World const& world_;
  solver::State state_;
  io::Writer writer_;
  std::unique_ptr<solver::ISolver> solver_;
  std::uint64_t total_particles_ = 0;
};

}  // namespace pic

PYBIND11_EMBEDDED_MODULE(pic, m) {
  py::class_<pic::Simulator>(m, "Simulator")
      .def("kinetic_energy", &pic::Simulator::kinetic_energy)
      .def("density_at", &pic::Simulator::density_at)
      .def_property_readonly("first_cell", &pic::Simulator::first_cell)
      .def_property_readonly("cell_count", &pic::Simulator::cell_count)
      .def_property_readonly("rank", &pic::Simulator::rank)
      .def_property_readonly("steps", &pic::Simulator::steps);
}

int main(int argc, char** argv) {
  pic::Arguments args;
  for (int i = 1; i < argc; ++i) {
    std::string const arg = argv[i];
    if (auto const equals = arg.find('='); equals != arg.npos) {
      args.overrides.emplace_back(arg.substr(0, equals), arg.substr(equals + 1));
    } else if (i == 1 && arg.ends_with(".py")) {
      args.config_path = arg;
    } else {
      std::fprintf(stderr, "usage: %s [CONFIG.py] [NAME=VALUE ...]\n", argv[0]);
      return 2;
    }
  }
  if (args.config_path.empty())
    args.config_path =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("pic_config.py");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // keeps C++ and Python output in order

  pic::mpi::World world{argc, argv};
  py::scoped_interpreter python{false};
  try {
    py::module_::import("pic");
    pic::Simulator simulator{pic::read_config(args), world};
    simulator.initialize();
    simulator.run();
    simulator.summarize();
  } catch (std::exception const& e) {
    std::fprintf(stderr, "rank %d: %s\n", world.rank(), e.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
