// Hands what the I/O probe finds to the recorder.
#pragma once

#include <optional>

#include "probes/io/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io {

// These give 0 where nothing can be recorded.
IoName make_name(const char* text, std::size_t size);
IoName join_names(IoName parent, protocol::IoJoint joint, IoName rest);
IoName join_names(IoName parent, protocol::IoJoint joint, const char* rest);
protocol::PathId current_path();

struct Measurement {
  bool starts_call = true;  // Else it is a further request of the same call.
  std::uint64_t bytes = 0;
  Ticks begin = 0, end = 0;
};

// Without a `path`, the current one is taken.
void record(protocol::IoKey key, std::optional<protocol::PathId> path, const Measurement& measured);

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
