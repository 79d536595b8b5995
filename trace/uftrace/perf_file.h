// The records of one perf-cpuN.dat, in the order of the file.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/model.h"
#include "trace/uftrace/file_cursor.h"

namespace mixtrace::trace::uftrace {

// Follows the body of every record.
struct PerfTrailer {
  std::int32_t pid, tid;
  Nanos time;
};

// The body of PERF_RECORD_FORK and PERF_RECORD_EXIT.
struct PerfTaskChange {
  std::int32_t pid, parent_pid, tid, parent_tid;
  Nanos time;
};

struct PerfRecord {
  std::uint32_t type = 0;   // PERF_RECORD_*
  std::uint16_t flags = 0;  // PERF_RECORD_MISC_*
  std::int32_t tid = 0;     // The task that it is about, which need not be the one that ran.
  Nanos time = 0;
  std::string_view name;  // Of PERF_RECORD_COMM.
};

// Returns false if the file is damaged.
template <typename Visit>
bool read_perf_file(const std::string& path, const Visit& visit) {
  for (FileCursor file(path, 0); !file.at_end();) {
    const std::string_view start = file.peek(sizeof(perf_event_header));
    const auto header = start.empty() ? perf_event_header{} : load<perf_event_header>(start);
    const std::string_view bytes = file.peek(header.size);
    if (bytes.size() < sizeof header + sizeof(PerfTrailer)) return false;
    const std::size_t body_end = bytes.size() - sizeof(PerfTrailer);
    const std::string_view body = bytes.substr(0, body_end).substr(sizeof header);
    const auto trailer = load<PerfTrailer>(bytes.substr(body_end));
    PerfRecord record{header.type, header.misc, trailer.tid, trailer.time};
    if ((header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) &&
        body.size() >= sizeof(PerfTaskChange)) {
      record.tid = load<PerfTaskChange>(body).tid;
      record.time = load<PerfTaskChange>(body).time;
    } else if (header.type == PERF_RECORD_COMM && body.size() > 8) {
      record.tid = load<std::int32_t>(body.substr(4));
      record.name = body.substr(8, body.find('\0', 8) - 8);
    }
    visit(record);
    file.skip(bytes.size());
  }
  return true;
}

}  // namespace mixtrace::trace::uftrace
