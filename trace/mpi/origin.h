// A call of MPI through a pointer passes no library call's hook, so its stand-in must open the call
// itself. It asks whether to do so as for a label, with one of these in place of an address.
#pragma once

#include <cstdint>

namespace mixtrace::protocol {

struct MpiOrigin {
  std::uint64_t caller : 48;  // A return address; or the traced function that has jumped here.
  std::uint64_t place : 13;   // Of the MPI function, in the order of for_each_mpi_function().
  std::uint64_t is_function : 1;
  std::uint64_t mark : 2 = kMark;

  static constexpr std::uint64_t kMark = 1;  // No address has it, and no key of the Python bridge.
};
static_assert(sizeof(MpiOrigin) == sizeof(std::uint64_t));

}  // namespace mixtrace::protocol
