// The kernel's functions and tracepoints in kernel-cpuN.dat.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "compat/read/function_catalog.h"
#include "trace/kernel_events.h"

namespace mixtrace::trace::uftrace {

// `fields` is the text of a tracepoint.
using KernelVisitor =
    std::function<void(std::int32_t tid, const KernelEvent& event, const std::string& fields)>;

// `tids` are sorted; other tasks are left out. Returns a sentence on each kind of loss.
std::vector<std::string> read_kernel_records(const std::string& directory,
                                             const std::vector<std::int32_t>& tids,
                                             FunctionCatalog& catalog, const KernelVisitor& visit);

}  // namespace mixtrace::trace::uftrace
