// The names of MPI's functions.
#pragma once

#include <cctype>
#include <string>
#include <string_view>

#include "trace/mpi/calls.h"

namespace mixtrace::trace::mpi {

// The standard gives each function a second name for profilers: PMPI_Send is MPI_Send.
constexpr std::string_view without_profiling_prefix(std::string_view symbol) {
  return symbol.substr(symbol.starts_with("PMPI") || symbol.starts_with("pmpi") ? 1 : 0);
}

// In C (MPI_Send, or an extension such as MPIX_Comm_agree) or in Fortran (mpi_send_), under either
// of its names. A program's own `mpi_setup` is none.
constexpr bool is_mpi_function(std::string_view symbol) {
  const std::string_view name = without_profiling_prefix(symbol);
  return name.starts_with("MPI_") || name.starts_with("MPIX_") ||
         (name.starts_with("mpi_") && name.ends_with('_'));
}

// "MPI_Isend".
inline std::string function_name(protocol::MpiFunction function) {
  std::string name = function.spec().name;
  if (function.form == protocol::MpiForm::kImmediate) {
    name[0] = static_cast<char>(std::tolower(name[0]));
    name.insert(name.begin(), 'I');
  }
  if (function.form == protocol::MpiForm::kPersistent) name += "_init";
  return "MPI_" + name + (function.large_counts ? "_c" : "");
}

}  // namespace mixtrace::trace::mpi
