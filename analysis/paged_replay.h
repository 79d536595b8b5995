// The rows of one stream's replay, in any order and in little memory.
//
// One walk counts the rows of each chunk, and notes the walker's state there and the fate of the
// calls that outlast it. With that, any chunk can be turned into its rows again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "analysis/call.h"
#include "analysis/scope.h"

namespace mixtrace::analysis {

struct ReplayRow {
  // A leaf is an entry and its exit with no row between them.
  enum Kind : std::uint8_t { kEntry, kLeaf, kExit, kMarker, kLanding, kLost };

  Nanos time = 0;
  Nanos duration = 0;          // Of the call, on its entry too.
  std::string_view arguments;  // Payloads. A marker's data counts as arguments.
  std::string_view result;
  std::uint32_t value = 0;  // As in trace::Event.
  std::uint32_t depth = 0;
  Kind kind = kEntry;
  Origin origin = Origin::kCalled;
  Ending ending = Ending::kReturned;
  bool is_start_estimated = false;

  FunctionId function() const { return FunctionId{value}; }
  bool begins_call() const { return kind <= kLeaf; }
};

class PagedReplay {
 public:
  PagedReplay(const Scope& scope, StreamId stream);
  ~PagedReplay();

  std::size_t size() const;
  // Valid until the next call. Throws Error if the trace has changed.
  const ReplayRow& row(std::size_t index);
  // The first row at or after this time, or size().
  std::size_t first_row_at(Nanos time);

 private:
  class Pages;
  std::unique_ptr<Pages> pages_;
};

struct SlowestCall {
  Nanos duration = 0;
  Nanos entered = UINT64_MAX;  // So it stays for a function without calls.
  StreamId stream{};

  // Of equally slow calls the earliest counts.
  void keep_slower(const SlowestCall& other);
};

// By function id.
std::vector<SlowestCall> find_slowest_calls(const Scope& scope, unsigned workers);

}  // namespace mixtrace::analysis
