// Ties what --track found to the threads of a trace, and to those that were selected.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "analysis/scope.h"
#include "trace/tracks.h"

namespace mixtrace::analysis {

// The threads of one tracked process.
struct TrackedThreads {
  std::map<std::int32_t, trace::StreamId> streams;  // By tid. Each that has a record is here.
  bool selects_all = true;                          // There is no --tid.
  std::map<std::int32_t, trace::StreamId> selected;

  // For tid 0, or a thread that has neither a call nor a record, another of its process.
  std::optional<trace::StreamId> stream_of(std::int32_t tid) const;
  // What is the whole process's, with tid 0, counts if any of its threads does.
  bool selects(std::int32_t tid) const {
    return selects_all || (tid == 0 ? !selected.empty() : selected.contains(tid));
  }
};

// Whether it was recorded with --track, or has annotations.
bool has_any_track(const trace::Reader& reader);

// As Reader::read_track(), but leaves out the tallies and records of threads that --tid excludes,
// and processes of which it selects none.
void read_track(const Scope& scope, trace::Track track,
                const std::function<void(trace::TrackedProcess&, const TrackedThreads&)>& visit);
// The same, but a process that is selected keeps those of all its threads.
void read_track_of_all_threads(
    const Scope& scope, trace::Track track,
    const std::function<void(trace::TrackedProcess&, const TrackedThreads&)>& visit);

// By path id: whether -F and -N let it pass.
std::vector<bool> select_paths(const Scope& scope, const trace::TrackedProcess& process);

}  // namespace mixtrace::analysis
