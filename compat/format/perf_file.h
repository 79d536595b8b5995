// The records of one perf-cpuN.dat, in the order of the file.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "compat/format/file_cursor.h"
#include "trace/perf_record.h"

namespace mixtrace::trace::uftrace {

using kernel::PerfRecord;
using kernel::PerfTaskChange;
using kernel::PerfTrailer;

// Returns false if the file is damaged.
template <typename Visit>
bool read_perf_file(const std::string& path, const Visit& visit) {
  for (FileCursor file(path, 0); !file.at_end();) {
    const std::string_view start = file.peek(sizeof(perf_event_header));
    const auto header = start.empty() ? perf_event_header{} : load<perf_event_header>(start);
    const std::string_view bytes = file.peek(header.size);
    const std::optional<PerfRecord> record = kernel::parse_perf_record(bytes);
    if (!record) return false;
    visit(*record);
    file.skip(bytes.size());
  }
  return true;
}

}  // namespace mixtrace::trace::uftrace
