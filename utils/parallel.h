#pragma once

#include <cstddef>
#include <functional>

namespace mixtrace {

// The CPUs that this process may run on, which under mpirun is often one.
unsigned usable_cpus();

// Calls work(index, worker) for each index below `count`, in ascending order of start, on at most
// `workers` threads, of which the caller is worker 0. The first exception stops it and is rethrown.
void parallel_for(std::size_t count, unsigned workers,
                  const std::function<void(std::size_t index, unsigned worker)>& work);

}  // namespace mixtrace
