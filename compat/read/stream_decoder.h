// Turns the records of one task in one session into events that nest properly.
//
// Where a record ends, and what is open at it, follows only from all that precedes it. So opening
// a trace decodes everything once and saves the Position at which each chunk starts; reading a
// chunk decodes again from there.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compat/format/file_cursor.h"
#include "compat/format/format.h"
#include "compat/read/function_catalog.h"

namespace mixtrace::trace::uftrace {

struct StreamSource {
  std::string path;
  SessionId session{};
  Nanos until = 0;  // Records from then on belong to the task's next session.
  std::span<const Event> perf_events;
  const Payloads* perf_payloads = nullptr;
};

struct Frame {
  OpenCall call;
  std::int32_t depth = 0;  // As recorded, which may skip levels, but without wrapping.
};

struct Position {
  std::uint64_t offset = 0;
  std::size_t perf_index = 0;
  Nanos time = 0;
  std::vector<Frame> stack;
  std::uint64_t call_site = 0;  // Of the next entry.
  std::uint32_t in_kernel = 0;  // So many of the innermost frames are the kernel's.
};

// A call of fork or its like: the frames that the child inherits.
struct ForkSite {
  Nanos time = 0;
  std::vector<Frame> stack;
};

class StreamDecoder {
 public:
  enum class State { kMore, kEnded, kDamaged, kUnknownPayload };

  // Without `payloads`, values are only stepped over.
  StreamDecoder(const StreamSource& source, Position position, FunctionCatalog& catalog,
                Payloads* payloads = nullptr);

  // Enters `frames` at the time of the next record, which must exist.
  void inherit(const std::vector<Frame>& frames, std::vector<Event>& events);

  // Adds to `events` until there are at least `count`, or the state is no longer kMore. Notes the
  // calls of fork in `forks`, if given.
  void decode(std::size_t count, std::vector<Event>& events, std::vector<ForkSite>* forks);

  State state() const { return state_; }
  const Position& position() const { return position_; }
  std::optional<Nanos> next_record_time();
  // After kUnknownPayload, whose it is.
  FunctionId last_function() const { return last_function_; }

 private:
  enum class Role : std::uint8_t { kPlain, kFork, kSetjmp };
  struct Resolved {
    std::uint64_t address = UINT64_MAX;
    FunctionId function{};
    Role role = Role::kPlain;
    std::array<const Layout*, 2> layouts{};  // Of its entries and exits, once they are needed.
  };

  void step(std::vector<ForkSite>* forks);
  bool apply_perf_event(Nanos before);
  void apply_record(const Record& record, std::vector<ForkSite>* forks);
  void apply_exit(std::int32_t depth, const Resolved& callee);
  void apply_event(const Record& record);
  std::optional<std::string_view> take_record(const SpecList* specs);
  void attach_payload();
  Resolved& resolve(std::uint64_t address);
  std::int32_t unwrap(std::uint32_t depth) const;
  void push(FunctionId function, std::int32_t depth, EventKind kind);
  void pop(EventKind kind);
  void abandon_from(std::int32_t depth);
  void leave_kernel();
  void emit(std::uint32_t value, EventKind kind);

  const StreamSource& source_;
  FunctionCatalog& catalog_;
  Position position_;
  FileCursor file_;
  State state_ = State::kMore;
  std::vector<Event>* events_ = nullptr;
  Payloads* payloads_;
  std::string payload_;  // For the last event of the record at hand.
  FunctionId last_function_{};
  std::array<Resolved, 1024> cache_;
  Nanos cache_expiry_ = 0;
};

}  // namespace mixtrace::trace::uftrace
