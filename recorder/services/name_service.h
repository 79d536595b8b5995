// Most functions get their ids when their module is planned. Two kinds are known only when they
// run: one that reports itself by a call that -finstrument-functions compiled in, and an MPI
// function that is called through a pointer (trace/mpi/origin.h). The runtime asks once for each.
#pragma once

#include "recorder/process/image.h"
#include "recorder/services/registry.h"
#include "recorder/system/connection.h"

namespace mixtrace::recorder {

void serve_name(Registry& registry, const Connection& connection, const Image& image);

}  // namespace mixtrace::recorder
