#include "probes/io/runtime/operation.h"

#include "probes/io/runtime/records.h"

namespace mixtrace::runtime::io {
namespace {

// An error handler may throw through a call, and a thread may be cancelled in one.
MIXTRACE_NESTING(io_calls);
constinit thread_local std::uint32_t runs = 0;

// Every guard of `io_calls` is one of these.
struct OpenCall : Stack, NestingGuard {
  OpenCall(const Stack& stack, const NestingGuard* outer)
      : Stack(stack), NestingGuard(io_calls, outer) {}
};

}  // namespace

Operation::Operation(const Invocation& call)
    : call_(call),
      outer_guard_(io_calls.around(as_word(this))),
      outer_(outer_guard_ != nullptr ? Stack(static_cast<const OpenCall&>(*outer_guard_))
                                     : Stack{}),
      runs_before_(runs) {}

[[gnu::noinline]] Word Operation::run_on_stack(const Transfer* request) {
  MIXTRACE_END_GUARD_IF_UNWOUND(io_calls);
  Stack inner = outer_;
  inner.within[static_cast<int>(call_.spec().api)] = call_.function;
  if (request != nullptr) inner.request = *request;
  if (connector_ != 0) inner.connector = connector_;
  inner.path = *path_;
  const OpenCall open(inner, outer_guard_);
  return call_.run();
}

Word Operation::run(const Transfer* request) {
  const bool is_posix = call_.spec().api == IoApi::kPosix;
  if (outer_guard_ != nullptr) {
    path_ = outer_.path;
  } else if (!is_posix) {
    path_ = current_path();
  }
  runs++;
  begin_ = read_clock();
  const Word result = is_posix ? call_.run() : run_on_stack(request);
  const Ticks now = read_clock();
  end_ = now > begin_ ? now : begin_;
  return result;
}

bool Operation::has_caused_calls() const { return runs - runs_before_ > 1; }

protocol::IoKey Operation::key_of(const Transfer& transfer) const {
  protocol::IoKey key{.function = call_.function,
                      .direction = transfer.direction,
                      .file = transfer.file,
                      .object = transfer.object != 0 ? transfer.object : outer_.request.object,
                      .connector = connector_ != 0 ? connector_ : outer_.connector};
  for (std::size_t api = 0; api < protocol::kIoUpperApis; api++)
    key.within[api] = outer_.within[api];
  // A key has room for one callback. The connector's name tells of those above it.
  if (connector_ != 0 && is_nested()) {
    key.is_stacked = 1;
    key.within[static_cast<int>(IoApi::kVol)] = {};
  }
  return key;
}

void Operation::report(const Transfer& transfer, std::uint64_t part, std::uint64_t parts) const {
  protocol::IoKey key = key_of(transfer);
  key.is_sized = transfer.is_sized ? 1 : 0;
  key.size_class = protocol::io_size_class(transfer.bytes);
  const Ticks share = (end_ - begin_) / parts;
  const Ticks begin = begin_ + part * share;
  record(key, path_,
         {.starts_call = part == 0,
          .bytes = transfer.bytes,
          .begin = begin,
          .end = part + 1 == parts ? end_ : begin + share});
}

void Operation::report_failure(Transfer transfer, std::uint32_t error) const {
  // Only stdio says how far it has got.
  if (call_.spec().api != IoApi::kStdio) transfer.bytes = 0;
  protocol::IoKey key = key_of(transfer);
  if (transfer.bytes == 0) key.direction = IoDirection::kNone;
  key.size_class = protocol::io_size_class(transfer.bytes);
  key.has_failed = 1;
  key.error = error;
  record(key, path_, {.bytes = transfer.bytes, .begin = begin_, .end = end_});
}

}  // namespace mixtrace::runtime::io
