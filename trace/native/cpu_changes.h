// The CPUs on which a stream ran. A record goes with each chunk during which the thread moved.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model.h"
#include "trace/native/fields.h"
#include "trace/native/records.h"

namespace mixtrace::trace::native {

inline std::string encode_cpu_changes(StreamId stream, const std::vector<CpuChange>& changes) {
  FieldWriter body;
  Nanos time = 0;
  for (const CpuChange& change : changes) {
    body(change.time - time, change.cpu);
    time = change.time;
  }
  return make_record(RecordType::kCpuChanges, encode_fields(stream), body.bytes());
}

// Adds to `changes`, which stay in order. Returns false if the body is malformed.
inline bool decode_cpu_changes(std::string_view body, std::vector<CpuChange>& changes) {
  Nanos time = 0;
  for (FieldReader fields(body); !fields.at_end();) {
    Nanos delta = 0;
    std::uint16_t cpu = 0;
    if (!fields(delta, cpu)) return false;
    time += delta;
    if (changes.empty() || changes.back().time < time) changes.push_back({time, cpu});
  }
  return true;
}

}  // namespace mixtrace::trace::native
