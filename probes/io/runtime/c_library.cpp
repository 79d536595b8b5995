// POSIX and stdio. These stand-ins run inside the C library too, wherever it reads or writes.
#include <fcntl.h>

#include <cerrno>
#include <cstdio>

#include "libmcount/threads.h"
#include "probes/io/runtime/names.h"
#include "probes/io/runtime/operation.h"

namespace mixtrace::runtime::io {
namespace {

// glibc's flag for a stream that has a descriptor, which fileno() tests too.
constexpr int kIsFileStream = 0x2000;

constexpr IoFunction kLseek = protocol::find_io_function("lseek");

// The kernel has read the path, unless it says that it could not.
IoName name_of_opened(int directory, Word path, bool has_failed) {
  if (path == 0 || (has_failed && last_error() == EFAULT)) return 0;
  return name_of_path(directory, pointer<const char>(path));
}

Word forget(const Invocation& call) {
  const auto first = static_cast<unsigned>(call.subject());
  const auto last =
      call.spec().shape == IoShape::kForgetRange ? static_cast<unsigned>(call[1]) : first;
  const Word result = call.run();
  forget_descriptors(first, last);
  return result;
}

Word observe_open(const Invocation& call) {
  Operation operation(call);
  const Word result = operation.run();
  const auto fd = static_cast<int>(result);
  const bool is_at = call.spec().shape == IoShape::kOpenAt;
  const Transfer transfer{
      .file = name_of_opened(is_at ? static_cast<int>(call[0]) : AT_FDCWD, call[is_at], fd < 0)};
  if (fd < 0) {
    operation.report_failure(transfer, last_error());
  } else {
    name_descriptor(fd, transfer.file);
    operation.report(transfer);
  }
  return result;
}

FILE* stream_of(const Invocation& call) {
  if (call.spec().subject == IoCall::kStdin) return stdin;
  return call.spec().subject == IoCall::kStdout ? stdout : pointer<FILE>(call.subject());
}

struct StreamResult {
  bool is_short = false;  // At the end of the file, or after an error.
  std::uint64_t bytes = 0;
};

StreamResult understand(const Invocation& call, Word result) {
  const IoCall& spec = call.spec();
  const bool reads = spec.shape == IoShape::kRead;
  if (spec.amount_kind == IoAmount::kItems) {
    return {call[spec.amount] != 0 && result < call[spec.amount + 1], result * call[spec.amount]};
  }
  // fgets gives a pointer, getline an ssize_t, and all others an int.
  const std::int64_t number = reads && spec.amount_kind == IoAmount::kResult
                                  ? static_cast<std::int64_t>(result)
                                  : static_cast<int>(result);
  if (reads && spec.amount_kind == IoAmount::kText ? result == 0 : number < 0) return {true};
  if (!call.moves_data()) return {};
  if (spec.amount_kind == IoAmount::kResult) return {false, static_cast<std::uint64_t>(number)};
  if (spec.amount_kind == IoAmount::kCharacter) return {false, 1};
  return {false, string_length(pointer<const char>(call[spec.amount])) +
                     (spec.amount_kind == IoAmount::kLine ? 1 : 0)};
}

}  // namespace

Word observe_posix(const Invocation& call) {
  const IoCall& spec = call.spec();
  if (spec.shape == IoShape::kForget || spec.shape == IoShape::kForgetRange) return forget(call);
  // Such a child has descriptors of its own, but our table of them.
  if (is_borrower()) return call.run();
  if (spec.changes_mappings() || spec.shape == IoShape::kSyncMapping) return observe_mapping(call);
  if (spec.shape == IoShape::kOpen || spec.shape == IoShape::kOpenAt) return observe_open(call);

  const auto fd = static_cast<int>(call.subject());
  Transfer transfer = transfer_of(call, name_of_descriptor(fd));
  // Before the call: after it, another thread may have the number.
  if (spec.shape == IoShape::kClose) forget_descriptors(fd, fd);
  Operation operation(call);
  const Word result = operation.run();
  const bool is_size = call.moves_data() || spec.shape == IoShape::kCopy;
  if (is_size || call.function == kLseek ? result == ~Word{0} : static_cast<int>(result) == -1) {
    operation.report_failure(transfer, last_error());
    return result;
  }
  if (is_size) transfer.bytes = result;
  if (spec.shape == IoShape::kCopy) {
    transfer.direction = IoDirection::kWrite;
    operation.report(transfer, 0, 2);
    transfer.file = name_of_descriptor(static_cast<int>(call[spec.detail]));
    transfer.direction = IoDirection::kRead;
    operation.report(transfer, 1, 2);
  } else {
    operation.report(transfer);
  }
  return result;
}

Word observe_stdio(const Invocation& call) {
  Operation operation(call);
  if (operation.is_nested() || is_borrower()) return call.run();
  if (call.spec().shape == IoShape::kOpen) {
    const Word result = operation.run();
    const Transfer transfer{.file = name_of_opened(AT_FDCWD, call[0], result == 0)};
    result != 0 ? operation.report(transfer) : operation.report_failure(transfer, last_error());
    return result;
  }

  const FILE* const stream = stream_of(call);  // Null in fflush(NULL).
  if (stream != nullptr && ((stream->_flags & kIsFileStream) == 0 || stream->_fileno < 0)) {
    return call.run();  // It is in memory.
  }
  Transfer transfer =
      transfer_of(call, stream != nullptr ? name_of_descriptor(stream->_fileno) : 0);
  const Word result = operation.run();
  const StreamResult outcome = understand(call, result);
  transfer.bytes = outcome.bytes;
  const bool is_at_end = outcome.is_short && call.spec().shape == IoShape::kRead &&
                         stream != nullptr && (stream->_flags & _IO_ERR_SEEN) == 0;
  if (outcome.is_short && !is_at_end) {
    operation.report_failure(transfer, last_error());
  } else {
    operation.report(transfer);
  }
  return result;
}

}  // namespace mixtrace::runtime::io
