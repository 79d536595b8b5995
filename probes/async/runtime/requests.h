// Follows MPI requests from the call that makes one to the call that completes or frees it.
#pragma once

#include "libmcount/probe_kit/stand_ins.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::async {

// For another probe's stand-in, whose function has just put a request at `variable`. That holds an
// InsideLibrary during the call, as the library may make the request with MPI_Grequest_start.
void note_mpi_request(const char* name, Word variable);

}  // namespace mixtrace::runtime::async
#pragma GCC visibility pop
