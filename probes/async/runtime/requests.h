// Follows MPI requests from the call that makes one to the call that completes or frees it.
#pragma once

#include "probes/async/wire.h"
#include "probes/mpi/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::async {

// Whether --track=async has been planned for the MPI library.
inline bool follows_requests() {
  return bound<void*>(binding(protocol::AsyncBinding::kMpiErrorString)) != nullptr;
}

// Returns probe(call).
int follow_requests(const mpi::Invocation& call, int (*probe)(const mpi::Invocation&));

// For another family's stand-in, whose function has just put a request at `variable`. That holds an
// InsideLibrary during the call, as the library may make the request with MPI_Grequest_start.
void note_mpi_request(const char* name, mpi::Word variable);

}  // namespace mixtrace::runtime::async
#pragma GCC visibility pop
