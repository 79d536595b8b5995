// A job for `make soak`: heat in a ring, on MPI ranks, with a pool of threads and embedded Python.
// It sleeps so that a step takes PERIOD_MS, which changes no result.
// Usage: long-job STEPS PERIOD_MS SCRIPT
#include <mpi.h>
#include <pybind11/embed.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "mixtrace.h"

namespace py = pybind11;

namespace {

constexpr std::size_t kWorkers = 3, kCellsOfWorker = 40'000, kCells = kWorkers * kCellsOfWorker;
constexpr long kStepsToCheckpoint = 25;

[[gnu::noinline]] double flux(double from, double to) { return 0.2 * std::tanh(from - to); }

class Ring {
 public:
  Ring(int rank, int ranks) : rank_(rank), ranks_(ranks) {
    for (std::size_t cell = 0; cell < now_.size(); cell++)
      now_[cell] = std::sin(static_cast<double>(cell + rank));
  }

  [[gnu::noinline]] void exchange_edges() {
    MIXTRACE_REGION("exchange");
    const int left = (rank_ + ranks_ - 1) % ranks_, right = (rank_ + 1) % ranks_;
    MPI_Request requests[4];
    MPI_Irecv(&now_.front(), 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&now_.back(), 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&now_[kCells], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&now_[1], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  }

  [[gnu::noinline]] void diffuse(std::size_t worker) {
    MIXTRACE_REGION("diffuse");
    for (std::size_t cell = worker * kCellsOfWorker + 1; cell <= (worker + 1) * kCellsOfWorker;
         cell++) {
      next_[cell] =
          now_[cell] + flux(now_[cell - 1], now_[cell]) + flux(now_[cell + 1], now_[cell]);
    }
  }

  void advance(double heat) {
    now_.swap(next_);
    now_[1] += heat;
  }

  [[gnu::noinline]] double energy() const {
    const std::span own = std::span(now_).subspan(1, kCells);
    double sum = std::inner_product(own.begin(), own.end(), own.begin(), 0.0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
  }

  std::vector<double> probes() const { return {now_.begin() + 1, now_.begin() + 200}; }

 private:
  const int rank_, ranks_;
  std::vector<double> now_ = std::vector<double>(kCells + 2), next_ = now_;
};

void run(long steps, std::chrono::milliseconds period, const char* script) {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const py::scoped_interpreter interpreter;
  py::eval_file(script);
  const py::object control = py::globals()["Control"](rank);

  Ring ring(rank, ranks);
  std::barrier phase(kWorkers + 1);
  std::vector<std::jthread> pool;
  pool.reserve(kWorkers);
  for (std::size_t worker = 0; worker < kWorkers; worker++) {
    pool.emplace_back([&, worker] {
      for (long step = 0; step < steps; step++) {
        phase.arrive_and_wait();
        ring.diffuse(worker);
        phase.arrive_and_wait();
      }
    });
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const auto start = std::chrono::steady_clock::now();
  double energy = 0;
  for (long step = 0; step < steps; step++) {
    MIXTRACE_STEP("step", step);
    ring.exchange_edges();
    phase.arrive_and_wait();
    phase.arrive_and_wait();
    ring.advance(control.attr("heat")(step, ring.probes()).cast<double>());
    energy = ring.energy();
    MIXTRACE_COUNTER("energy", energy);
    if (step % kStepsToCheckpoint == 0) control.attr("checkpoint")(step, ring.probes());
    std::this_thread::sleep_until(start + (step + 1) * period);
  }
  const auto digest = control.attr("finish")().cast<std::string>();
  if (rank == 0) std::printf("energy %a, checkpoints %s\n", energy, digest.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  run(std::stol(argv[1]), std::chrono::milliseconds(std::stol(argv[2])), argv[3]);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "long-job: %s\n", error.what());
  return 1;
}
