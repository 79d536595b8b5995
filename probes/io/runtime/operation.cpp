#include "probes/io/runtime/operation.h"

#include <unwind.h>

#include "probes/io/runtime/records.h"

namespace mixtrace::runtime::io {
namespace {

constexpr Word kSeal = 0x696f2d7365616c21;

constinit thread_local Stack stack;
constinit thread_local std::uint32_t runs = 0;

}  // namespace

// An error handler may throw through a call, and a thread may be cancelled in one. The runtime has
// no destructors that an unwinder would run, so this is the personality routine of run_on_stack().
extern "C" [[gnu::used]] _Unwind_Reason_Code mixtrace_io_personality(int /*version*/,
                                                                     _Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0 && stack.innermost != nullptr) {
    stack = stack.innermost->outer();
  }
  return _URC_CONTINUE_UNWIND;
}

// A longjmp leaves an Operation that is no higher on the stack than this one, or overwritten.
Operation::Operation(const Invocation& call) : call_(call), outer_(stack), runs_before_(runs) {
  const Operation* const innermost = outer_.innermost;
  if (innermost != nullptr && (as_word(innermost) <= as_word(this) || innermost->seal_ != kSeal)) {
    outer_ = {};
  }
}

[[gnu::noinline]] Word Operation::run_on_stack(const Transfer* request) {
  asm(".cfi_personality 0x1b, mixtrace_io_personality");
  seal_ = kSeal;
  Stack inner = outer_;
  inner.within[static_cast<int>(call_.spec().api)] = call_.function;
  if (request != nullptr) inner.request = *request;
  if (connector_ != 0) inner.connector = connector_;
  inner.path = *path_;
  inner.innermost = this;
  stack = inner;
  const Word result = call_.run();
  stack = outer_;
  seal_ = 0;
  return result;
}

Word Operation::run(const Transfer* request) {
  const bool is_posix = call_.spec().api == IoApi::kPosix;
  if (outer_.innermost != nullptr) {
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
