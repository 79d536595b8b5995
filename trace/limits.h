// What a trace can hold. Writers cut or drop what is larger, and readers refuse it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mixtrace::trace {

constexpr std::size_t kMaxDepth = std::size_t{1} << 20;
constexpr std::size_t kMaxChunkEvents = std::size_t{1} << 20;
constexpr std::size_t kMaxTextSize = std::size_t{1} << 20;     // A name, path, gap or crash report.
constexpr std::size_t kMaxPayloadSize = std::size_t{1} << 16;  // Of one event.
constexpr std::size_t kMaxChunkPayloads = std::size_t{1} << 20;  // A chunk ends once it has these.
constexpr std::uint32_t kMaxIds = std::uint32_t{1} << 24;        // Of each kind.

}  // namespace mixtrace::trace
