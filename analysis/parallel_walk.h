// Walks all calls in a scope on several threads, for analyses to which their order is nothing.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/call_walker.h"
#include "analysis/scope.h"
#include "utils/parallel.h"
#include "utils/progress.h"
#include "utils/team.h"

namespace mixtrace::analysis {

// A run of chunks that one worker takes.
struct Segment {
  StreamId stream{};
  std::size_t begin = 0;
  std::size_t end = 0;
  bool ends_stream = false;

  bool is_whole_stream() const { return begin == 0 && ends_stream; }
};

// In stream order. However long the trace, only a few per worker are less than a whole stream.
// Each member of a team gets whole ranks.
std::vector<Segment> plan_segments(const Scope& scope, unsigned workers,
                                   const Team& team = Team::alone());

// Returns a visitor from make_visitor() for each worker. Between them they have finished every call
// once. Which of them had which call is chance, so what merges them must be commutative.
// With a team, that is true of the visitors of all its members together.
template <typename MakeVisitor>
auto walk_in_parallel(const Scope& scope, unsigned workers, const MakeVisitor& make_visitor,
                      const Team& team = Team::alone()) {
  using Visitor = decltype(make_visitor());
  // Apart, so that workers write to no common cache line.
  struct alignas(128) Worker {
    std::optional<Visitor> visitor;
    trace::Chunk chunk;
  };

  const std::vector<Segment> segments = plan_segments(scope, workers, team);
  std::vector<Fragment> fragments(segments.size());
  std::vector<Worker> states(workers);
  Progress progress("reading the trace", scope.event_count() / team.size());
  parallel_for(segments.size(), workers, [&](std::size_t index, unsigned worker) {
    const Segment& segment = segments[index];
    Worker& state = states[worker];
    if (!state.visitor) state.visitor.emplace(make_visitor());
    CallWalker walker(scope, segment.stream, *state.visitor);
    walker.start_at(segment.begin);
    for (std::size_t chunk = segment.begin; chunk < segment.end; chunk++) {
      if (walker.open_chunk(chunk, state.chunk)) walker.walk(state.chunk.events);
      progress.advance(scope.reader().chunks(segment.stream)[chunk].event_count);
    }
    if (segment.is_whole_stream()) {
      walker.end_stream();
    } else {
      fragments[index] = walker.detach();
    }
  });

  std::vector<Visitor> visitors;
  for (Worker& state : states) {
    if (state.visitor) visitors.push_back(std::move(*state.visitor));
  }
  if (visitors.empty()) visitors.push_back(make_visitor());

  std::optional<CallWalker<Visitor>> joiner;
  for (std::size_t index = 0; index < segments.size(); index++) {
    const Segment& segment = segments[index];
    if (segment.is_whole_stream()) continue;
    if (segment.begin == 0) joiner.emplace(scope, segment.stream, visitors.front());
    joiner->join(fragments[index]);
    if (segment.ends_stream) joiner->end_stream();
  }
  return visitors;
}

}  // namespace mixtrace::analysis
