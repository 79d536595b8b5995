#pragma once

#include <cstring>
#include <optional>
#include <string_view>

#include "protocol/mpi_record.h"

namespace mixtrace::recorder {

// From the bytes of a side record. Nothing if the program has damaged them.
inline std::optional<protocol::MpiRecord> parse_mpi_record(std::string_view bytes) {
  if (bytes.size() > protocol::kMpiRecordSize) return std::nullopt;
  protocol::MpiRecord record;
  std::memcpy(reinterpret_cast<char*>(&record) + protocol::kMpiRecordSize - bytes.size(),
              bytes.data(), bytes.size());
  return record.is_valid() ? std::optional(record) : std::nullopt;
}

}  // namespace mixtrace::recorder
