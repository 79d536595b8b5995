// The records that perf gives of switches and tasks, with the sample type TID | TIME.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace mixtrace::kernel {

// Follows the body of every record.
struct PerfTrailer {
  std::int32_t pid, tid;
  std::uint64_t time;
};

// The body of PERF_RECORD_FORK and PERF_RECORD_EXIT.
struct PerfTaskChange {
  std::int32_t pid, parent_pid, tid, parent_tid;
  std::uint64_t time;
};

struct PerfRecord {
  std::uint32_t type = 0;   // PERF_RECORD_*
  std::uint16_t flags = 0;  // PERF_RECORD_MISC_*
  std::int32_t tid = 0;     // The task that it is about, which need not be the one that ran.
  std::uint64_t time = 0;
  std::string_view name;   // Of PERF_RECORD_COMM.
  std::uint64_t lost = 0;  // Of PERF_RECORD_LOST.
};

// `bytes` are one whole record. Nothing if they are too few.
inline std::optional<PerfRecord> parse_perf_record(std::string_view bytes) {
  perf_event_header header{};
  PerfTrailer trailer{};
  if (bytes.size() < sizeof header + sizeof trailer) return std::nullopt;
  const std::string_view body =
      bytes.substr(sizeof header, bytes.size() - sizeof header - sizeof trailer);
  std::memcpy(&header, bytes.data(), sizeof header);
  std::memcpy(&trailer, body.data() + body.size(), sizeof trailer);
  PerfRecord record{header.type, header.misc, trailer.tid, trailer.time};
  if (PerfTaskChange change{};
      (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) &&
      body.size() >= sizeof change) {
    std::memcpy(&change, body.data(), sizeof change);
    record.tid = change.tid;
    record.time = change.time;
  } else if (header.type == PERF_RECORD_COMM && body.size() > 8) {
    std::memcpy(&record.tid, body.data() + 4, sizeof record.tid);
    record.name = body.substr(8, body.find('\0', 8) - 8);
  } else if (header.type == PERF_RECORD_LOST && body.size() >= 16) {
    std::memcpy(&record.lost, body.data() + 8, sizeof record.lost);
  }
  return record;
}

}  // namespace mixtrace::kernel
