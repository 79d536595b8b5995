#include "trace/mpi/function_names.h"

#include <gtest/gtest.h>

namespace mixtrace::trace::mpi {
namespace {

TEST(MpiNames, CAndFortranCountUnderBothOfTheirNames) {
  for (const char* name : {"MPI_Send", "PMPI_Send", "MPIX_Comm_agree", "mpi_send_", "pmpi_send_"})
    EXPECT_TRUE(is_mpi_function(name)) << name;
  for (const char* name : {"", "P", "mpi_setup", "compile_", "MPIR_Dup_fn"})
    EXPECT_FALSE(is_mpi_function(name)) << name;
}

}  // namespace
}  // namespace mixtrace::trace::mpi
