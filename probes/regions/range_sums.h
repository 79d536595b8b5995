// The sums of annotations under -r. The program's own cover the whole run, so these are made anew.
#pragma once

#include <cstddef>

#include "probes/regions/region_log.h"

namespace mixtrace::analysis {

// Replaces the log's sites and counters from these places on, which are those of one process.
// `annotations` are all of that process.
void restrict_to_range(const Scope& scope, Annotations& annotations, std::size_t first_site,
                       std::size_t first_counter, RegionLog& log);

}  // namespace mixtrace::analysis
