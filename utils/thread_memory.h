#pragma once

namespace mixtrace {

// By default each thread reserves a stack as large as `ulimit -s`, which jobs raise to gigabytes,
// and 64 MB of heap. Under `ulimit -v` there is room for neither. Call it before any thread.
void fit_threads_to_limits();

}  // namespace mixtrace
