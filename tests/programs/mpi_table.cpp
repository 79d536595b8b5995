// Prints where the probes expect the arguments of each MPI function.
#include <cstdio>

#include "trace/mpi/calls.h"

int main() {
  using namespace mixtrace::protocol;
  for_each_mpi_function([](MpiFunction function) {
    const MpiCall& spec = function.spec();
    std::printf("%s %d %d %d %d %d %d %d %d\n", spec.name, static_cast<int>(function.form),
                function.large_counts, function.arguments(), spec.communicator, spec.peer, spec.tag,
                spec.amount == MpiAmount::kNone ? -1 : spec.count,
                spec.amount == MpiAmount::kNone ? -1 : spec.type);
  });
}
