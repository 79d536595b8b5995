// The lanes of regions, memory and other topics in a Perfetto file.
#pragma once

#include <cstdint>
#include <functional>

#include "analysis/function_names.h"
#include "analysis/scope.h"
#include "views/export/packet_stream.h"
#include "views/table/topic.h"

namespace mixtrace::views::perfetto {

// What the file has already.
struct Surroundings {
  std::uint32_t sequence = 0;  // One whose times are absolute.
  std::uint64_t last_uuid = 0;
  std::function<std::uint64_t(const analysis::Task&)> process_uuid;
};

// Returns how many intervals it left out, as too many overlap.
std::uint64_t write_topics(Topics topics, const analysis::Scope& scope,
                           analysis::FunctionNames& names, Surroundings surroundings,
                           PacketStream& packets);

}  // namespace mixtrace::views::perfetto
