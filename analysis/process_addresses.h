#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/function_names.h"
#include "trace/reader.h"

namespace mixtrace::analysis {

// process_address, fast enough for every call.
class ProcessAddresses {
 public:
  explicit ProcessAddresses(const trace::Metadata& metadata)
      : metadata_(metadata), known_(metadata.functions.size()) {}

  std::uint64_t of(trace::FunctionId id, trace::SessionId session_id, trace::Nanos time) {
    Known& known = known_[trace::index_of(id)];
    if (known.session == session_id && time >= known.from && time < known.until) [[likely]] {
      return known.address;
    }
    const trace::Function& function = metadata_.functions[trace::index_of(id)];
    const trace::Session& session = metadata_.sessions[trace::index_of(session_id)];
    known = {session_id, 0, UINT64_MAX, process_address(session, function, time)};
    for (const trace::Mapping& mapping : session.mappings) {
      if (mapping.module != function.module) continue;
      if (mapping.since <= time) known.from = std::max(known.from, mapping.since);
      if (mapping.since > time) known.until = std::min(known.until, mapping.since);
    }
    return known.address;
  }

 private:
  struct Known {
    trace::SessionId session{};
    trace::Nanos from = 0, until = 0;
    std::uint64_t address = 0;
  };

  const trace::Metadata& metadata_;
  std::vector<Known> known_;  // By function.
};

}  // namespace mixtrace::analysis
