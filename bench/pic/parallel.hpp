// Everything that talks to MPI or HDF5.
#pragma once

#include "core.hpp"

#include <hdf5.h>
#include <mpi.h>

#include <span>
#include <stdexcept>
#include <string>

namespace pic::mpi {

// MPI's lifetime, and the ring of ranks that the periodic domain is cut along.
class World {
 public:
  PIC_OUTLINE World(int& argc, char**& argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  World(World const&) = delete;
  ~World() { MPI_Finalize(); }

  int rank() const { return rank_; }
  int size() const { return size_; }
  std::uint64_t bytes_sent() const { return bytes_sent_; }

  template <typename T>
  PIC_OUTLINE void exchange(std::span<T> to_left, std::span<T> to_right, std::span<T> from_left,
                            std::span<T> from_right) const {
    enum Tag { leftward, rightward };
    int const left = (rank_ + size_ - 1) % size_, right = (rank_ + 1) % size_;
    MPI_Request r[4];
    MPI_Irecv(from_left.data(), from_left.size_bytes(), MPI_BYTE, left, rightward, MPI_COMM_WORLD,
              &r[0]);
    MPI_Irecv(from_right.data(), from_right.size_bytes(), MPI_BYTE, right, leftward, MPI_COMM_WORLD,
              &r[1]);
    MPI_Isend(to_left.data(), to_left.size_bytes(), MPI_BYTE, left, leftward, MPI_COMM_WORLD,
              &r[2]);
    MPI_Isend(to_right.data(), to_right.size_bytes(), MPI_BYTE, right, rightward, MPI_COMM_WORLD,
              &r[3]);
    MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
    bytes_sent_ += to_left.size_bytes() + to_right.size_bytes();
  }

  PIC_OUTLINE std::uint64_t sum(std::uint64_t value) const {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
  }

 private:
  int rank_ = 0, size_ = 1;
  mutable std::uint64_t bytes_sent_ = 0;  // by MPI_Isend
};

// Keeps one rank's fields and particles consistent with its two neighbours.
struct Messenger {
  World const& world;
  core::Layout layout;

  // Hands what was deposited on the first ghost node to its owner, then copies the borders.
  PIC_OUTLINE void fill_ghosts(core::Field<core::Fixed>& f) const {
    auto const [cells, first, last, ghosts] = layout;
    auto nodes = [&f](int from, int n) { return std::span{&f(from), static_cast<std::size_t>(n)}; };
    core::Fixed spill = 0;
    world.exchange<core::Fixed>({}, nodes(last, 1), {&spill, 1}, {});
    f(first) += spill;
    world.exchange(nodes(first, ghosts), nodes(last - ghosts, ghosts),
                   nodes(first - ghosts, ghosts), nodes(last, ghosts));
  }

  PIC_OUTLINE void migrate(core::ParticleArray& particles) const {
    auto leaving = std::partition(particles.begin(), particles.end(),
                                  [this](auto const& p) { return layout.owns(p.cell); });
    std::array<core::ParticleArray, 2> out;
    for (auto p : std::span{leaving, particles.end()}) {
      bool const rightward = p.cell >= layout.last;
      p.cell = (p.cell + layout.global_cells) % layout.global_cells;
      out[rightward].push_back(p);
    }
    particles.erase(leaving, particles.end());

    std::size_t n_out[2] = {out[0].size(), out[1].size()}, n_in[2] = {};
    world.exchange<std::size_t>({&n_out[0], 1}, {&n_out[1], 1}, {&n_in[0], 1}, {&n_in[1], 1});
    particles.resize(particles.size() + n_in[0] + n_in[1]);
    auto in = std::span{particles}.last(n_in[0] + n_in[1]);
    world.exchange<core::Particle>(out[0], out[1], in.first(n_in[0]), in.last(n_in[1]));
  }
};

}  // namespace pic::mpi

namespace pic::io {

// An HDF5 identifier that closes itself.
template <herr_t (*Close)(hid_t)>
class Handle {
 public:
  explicit Handle(hid_t id) : id_{id} {
    if (id < 0) throw std::runtime_error{"HDF5 call failed"};
  }
  Handle(Handle const&) = delete;
  ~Handle() { Close(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// One file shared by all ranks, written collectively.
class Writer {
 public:
  explicit Writer(std::string const& path) : file_{create(path)} {}

  PIC_OUTLINE void write(std::string const& name, core::Field<double> const& f,
                         core::Layout const& l) const {
    hsize_t const total = l.global_cells, start = l.first, count = l.size();
    Handle<H5Sclose> on_disk{H5Screate_simple(1, &total, nullptr)};
    Handle<H5Sclose> in_memory{H5Screate_simple(1, &count, nullptr)};
    Handle<H5Dclose> set{H5Dcreate2(file_, name.c_str(), H5T_NATIVE_DOUBLE, on_disk, H5P_DEFAULT,
                                    H5P_DEFAULT, H5P_DEFAULT)};
    Handle<H5Pclose> transfer{H5Pcreate(H5P_DATASET_XFER)};
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    H5Sselect_hyperslab(on_disk, H5S_SELECT_SET, &start, nullptr, &count, nullptr);
    if (H5Dwrite(set, H5T_NATIVE_DOUBLE, in_memory, on_disk, transfer, &f(l.first)) < 0)
      throw std::runtime_error{"cannot write " + name};
  }

 private:
  static hid_t create(std::string const& path) {
    Handle<H5Pclose> access{H5Pcreate(H5P_FILE_ACCESS)};
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    return H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access);
  }

  Handle<H5Fclose> file_;
};

}  // namespace pic::io
