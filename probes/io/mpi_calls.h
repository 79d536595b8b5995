// The functions that both the MPI probe and the I/O probe observe.
#pragma once

#include "probes/io/calls.h"
#include "trace/mpi/calls.h"

namespace mixtrace::protocol {

// Number 0 if the I/O probe does not observe it.
constexpr IoFunction io_function_of(MpiFunction function) {
  if (function.spec().shape < MpiShape::kFileOpen || function.spec().shape > MpiShape::kFile) {
    return {};
  }
  IoFunction found = find_io_function("MPI_", function.spec().name);
  if (found.number != 0 && function.large_counts) found.number++;
  return found;
}

}  // namespace mixtrace::protocol
