// The I/O of a trace, summed in several ways.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/scope.h"
#include "probes/io/wire.h"
#include "trace/tracks.h"

namespace mixtrace::analysis {

using protocol::IoApi;

struct IoSums {
  std::uint64_t calls = 0, failed_calls = 0;
  std::uint64_t reads = 0, writes = 0;
  std::uint64_t unsized = 0;  // Further reads and writes, whose bytes are unknown.
  std::uint64_t read_bytes = 0, written_bytes = 0;
  std::uint64_t mapped_bytes = 0;  // No call tells how much of that is read or written.
  trace::Nanos time = 0;
  // Of the reads and writes that were over when their call returned.
  std::uint64_t timed_bytes = 0;
  trace::Nanos transfer_time = 0;

  IoSums& operator+=(const IoSums& other);
  std::uint64_t bytes() const { return read_bytes + written_bytes; }
  // In bytes a second.
  std::optional<double> bandwidth() const;
};

using IoSumsByApi = std::map<IoApi, IoSums>;

// The bytes that an API has moved in some files, against those that the program has asked of the
// highest layer for the same files.
struct IoAmplification {
  std::uint64_t asked = 0, moved = 0;

  std::optional<double> ratio() const;
};

// Nothing is asked unless HDF5 or MPI-IO is above `api`, and has moved bytes of this file.
IoAmplification amplification_in(const std::string& name, const IoSumsByApi& file, IoApi api);

struct IoReport {
  struct Function {
    IoSums sums;
    bool is_collective = false;
  };
  using Call = std::pair<IoApi, std::string>;

  std::map<Call, Function> functions;
  IoSumsByApi apis;
  std::map<std::string, IoSumsByApi> files;
  // By file and path in it. Lower layers count while they serve a call about the object.
  std::map<std::pair<std::string, std::string>, IoSumsByApi> objects;
  std::map<std::pair<IoApi, std::uint8_t>, IoSums> sizes;  // By protocol::io_size_class().
  // By call, error, file and object.
  std::map<std::tuple<Call, std::string, std::string, std::string>, IoSums> failures;
  // By the path to the outermost I/O call, the I/O calls from there down, and the API of the last.
  std::map<std::tuple<std::vector<trace::FunctionId>, std::vector<std::string>, IoApi>, IoSums>
      paths;
  std::map<std::int32_t, IoSumsByApi> ranks;
  std::uint64_t not_understood = 0;  // Calls.
  bool pools_names = false;          // Some files or objects are summed as kOtherIoNames.

  IoAmplification amplification(IoApi api) const;
};

// Memory follows the number of distinct files and paths, not that of processes.
IoReport report_io(const Scope& scope);

}  // namespace mixtrace::analysis
