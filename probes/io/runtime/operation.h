// Measures a call, and knows the calls of higher layers that it serves.
#pragma once

#include <optional>

#include "libmcount/probe_kit/nesting.h"
#include "probes/io/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io {

// What a call has done to one file, or to one object in it.
struct Transfer {
  IoName file = 0, object = 0;
  IoDirection direction = IoDirection::kNone;
  bool is_sized = true;
  std::uint64_t bytes = 0;
};

// With the direction that the call's shape implies.
inline Transfer transfer_of(const Invocation& call, IoName file, IoName object = 0) {
  const IoShape shape = call.spec().shape;
  return {.file = file,
          .object = object,
          .direction = shape == IoShape::kRead    ? IoDirection::kRead
                       : shape == IoShape::kWrite ? IoDirection::kWrite
                                                  : IoDirection::kNone};
}

// The calls in progress on a thread.
struct Stack {
  IoFunction within[protocol::kIoUpperApis];  // By API.
  Transfer request;                           // That of the HDF5 call.
  IoName connector = 0;
  protocol::PathId path{};  // To the outermost.

  bool has(IoApi api) const { return within[static_cast<int>(api)].number != 0; }
};

class Operation {
 public:
  explicit Operation(const Invocation& call);
  Operation(const Operation&) = delete;

  // As it was before this call.
  const Stack& outer() const { return outer_; }
  // Whether the library is calling itself. That is not reported, so a layer counts a byte once.
  bool is_nested() const { return outer_.has(call_.spec().api); }

  // Makes the call and times it. Calls inside it see `request`, if there is one.
  Word run(const Transfer* request = nullptr);

  // Whether a lower layer has worked for it.
  bool has_caused_calls() const;

  // Once it has run, one of these. A call that has several parts reports each, and they share its
  // time.
  void report(const Transfer& transfer, std::uint64_t part = 0, std::uint64_t parts = 1) const;
  // `error` is a number in the C library, and a name elsewhere.
  void report_failure(Transfer transfer, std::uint32_t error) const;

  void set_connector(IoName connector) { connector_ = connector; }

 private:
  Word run_on_stack(const Transfer* request);
  protocol::IoKey key_of(const Transfer& transfer) const;

  const Invocation& call_;
  const NestingGuard* const outer_guard_;
  const Stack outer_;
  IoName connector_ = 0;
  const std::uint32_t runs_before_;
  std::optional<protocol::PathId> path_;  // A lone POSIX call finds its own as it is recorded.
  Ticks begin_ = 0, end_ = 0;
};

}  // namespace mixtrace::runtime::io
#pragma GCC visibility pop
