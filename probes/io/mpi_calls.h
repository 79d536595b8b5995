// The functions that have a probe both for their messages and for their I/O.
#pragma once

#include "probes/io/calls.h"
#include "trace/mpi/calls.h"

namespace mixtrace::protocol {

// Number 0 if it has no I/O probe.
constexpr IoFunction io_function_of(MpiFunction function) {
  if (function.spec().shape < MpiShape::kFileOpen || function.spec().shape > MpiShape::kFile) {
    return {};
  }
  IoFunction found = find_io_function("MPI_", function.spec().name);
  if (found.number != 0 && function.large_counts) found.number++;
  return found;
}

}  // namespace mixtrace::protocol
