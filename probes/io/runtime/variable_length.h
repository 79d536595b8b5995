// HDF5's strings and sequences of variable length. A buffer holds only their descriptors, which
// point to the data.
#pragma once

#include "probes/io/runtime/hdf5_library.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io::hdf5 {

// Also if only a part of the type has.
bool has_variable_length(Id type);

struct Elements {
  Id type;
  Word buffer;
  Id selection;  // If it is no dataspace, they lie in a row.
  std::uint64_t count;
};

// Their bytes, with the data in place of each descriptor. A string counts without its final zero.
std::optional<std::uint64_t> measure_elements(const Elements& elements);

}  // namespace mixtrace::runtime::io::hdf5
#pragma GCC visibility pop
