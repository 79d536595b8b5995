// MPI-IO. MPI_File is a pointer in both Open MPI and MPICH.
#include <fcntl.h>

#include <array>
#include <atomic>

#include "libmcount/listeners.h"
#include "libmcount/probe_kit/tracker.h"
#include "probes/async/runtime/requests.h"
#include "probes/io/mpi_calls.h"
#include "probes/io/runtime/names.h"
#include "probes/io/runtime/operation.h"
#include "probes/io/runtime/records.h"
#include "probes/io/wire.h"
#include "probes/mpi/runtime/invocation.h"

namespace mixtrace::runtime::io {
namespace {

// Files that are opened while this many are open have no name.
constexpr std::size_t kMostOpenFiles = 1024;
constexpr int kHandlePlaceInOpen = 4;

struct OpenFile {
  std::atomic<Word> handle{0};
  IoName name = 0;  // Set before the program learns of the handle.
};
constinit OpenFile open_files[kMostOpenFiles];

OpenFile* find_file(Word handle) {
  for (OpenFile& file : open_files) {
    if (handle != 0 && file.handle.load(std::memory_order_relaxed) == handle) return &file;
  }
  return nullptr;
}

void remember_file(Word handle, IoName name) {
  for (OpenFile& file : open_files) {
    if (Word vacant = 0; file.handle.compare_exchange_strong(vacant, handle)) {
      file.name = name;
      return;
    }
  }
}

// "lustre:/scratch/out" chooses a driver, and the rest is the path.
const char* without_driver(const char* name) {
  const char* rest = name;
  while (*rest != '\0' && *rest != '/' && *rest != ':') rest++;
  return *rest == ':' && (rest[1] == '/' || !mpi::library.is_open_mpi) ? rest + 1 : name;
}

// That of its class, since MPICH's text for the error itself is a whole stack trace.
[[gnu::noinline]] IoName describe_error(int error) {
  char text[2048];  // Above MPI_MAX_ERROR_STRING in either library.
  int error_class = 0, length = 0;
  {
    const Unrecorded unrecorded;
    mpi::call_helper(protocol::MpiHelper::kErrorClass, error, &error_class);
    call_helper<int>(IoHelper::kMpiErrorString, error_class, +text, &length);
  }
  while (length > 0 && text[length - 1] == ' ') length--;
  return length > 0 ? make_name(text, length) : 0;
}

std::uint64_t requested_bytes(const Invocation& call) {
  const Word word = call[call.spec().amount];
  const std::int64_t count =
      call.function.is_variant() ? static_cast<std::int64_t>(word) : static_cast<int>(word);
  const Unrecorded unrecorded;
  return count > 0 ? count * mpi::type_size(mpi::as_handle(call[call.spec().amount + 1])) : 0;
}

Word observe_open(const Invocation& call, Operation& operation) {
  const Word result = operation.run();
  mpi::learn_constants();  // Under --no-mpi, nothing has seen MPI_Init.
  Transfer transfer;
  if (call.subject() != 0) {
    transfer.file = name_of_path(AT_FDCWD, without_driver(pointer<const char>(call.subject())));
  }
  if (static_cast<int>(result) == mpi::kSuccess) {
    remember_file(*pointer<Word>(call[kHandlePlaceInOpen]), transfer.file);
    operation.report(transfer);
  } else {
    operation.report_failure(transfer, describe_error(static_cast<int>(result)));
  }
  return result;
}

Word observe_use(const Invocation& call, Operation& operation) {
  const IoCall& spec = call.spec();
  const bool closes = spec.shape == IoShape::kClose;
  OpenFile* const file = find_file(closes && call[0] != 0 ? *pointer<Word>(call[0]) : call[0]);
  Transfer transfer = transfer_of(call, file != nullptr ? file->name : 0);
  if (closes && file != nullptr) file->handle = 0;
  // The type of an immediate call may not outlive it.
  if (call.moves_data()) transfer.bytes = requested_bytes(call);

  // Only the status tells of a read that has met the end of the file.
  Word& last = call[spec.arguments - 1];
  const bool may_be_short = spec.shape == IoShape::kRead && !spec.is_immediate;
  mpi::Status own_status{};
  if (may_be_short && last == mpi::library.ignored_status) last = as_word(&own_status);

  const Word result = operation.run();
  if (static_cast<int>(result) != mpi::kSuccess) {
    operation.report_failure(transfer, describe_error(static_cast<int>(result)));
    return result;
  }
  if (may_be_short && last != 0) {
    const std::uint64_t bytes = mpi::read_status(last).bytes;
    if (bytes < transfer.bytes) transfer.bytes = bytes;
  }
  operation.report(transfer);
  return result;
}

Word make_call(const Invocation& call) {
  const mpi::InsideLibrary inside;
  Operation operation(call);
  if (operation.is_nested() || !is_tracked(protocol::kIoTrack)) return call.run();
  return call.spec().shape == IoShape::kOpen ? observe_open(call, operation)
                                             : observe_use(call, operation);
}

constexpr auto kIoFunctionAt = [] {
  std::array<IoFunction, protocol::kMpiFunctionCount> functions;
  std::size_t place = 0;
  protocol::for_each_mpi_function(
      [&](protocol::MpiFunction each) { functions[place++] = protocol::io_function_of(each); });
  return functions;
}();

// For the functions that have their stand-in from the MPI probe.
Word run_for_mpi_probe(std::size_t place, Word* arguments, Word (*call)(Word, const Word*)) {
  const Word address = address_of(protocol::mpi_function_binding(place));
  if (!kIoFunctionAt[place].exists()) return call(address, arguments);
  return observe_mpi({kIoFunctionAt[place], arguments, address, call});
}

void join_mpi_probe(const protocol::BoundAddress& bound) {
  if (bound.binding == protocol::io_binding(IoHelper::kMpiErrorString))
    mpi::guests.run_file_function = run_for_mpi_probe;
}
MIXTRACE_LISTENER(.binding_supplied = join_mpi_probe);

}  // namespace

Word observe_mpi(const Invocation& call) {
  const Word result = make_call(call);
  if (call.spec().has_request && static_cast<int>(result) == mpi::kSuccess) {
    async::note_mpi_request(call.spec().name, call[call.spec().arguments - 1]);
  }
  return result;
}

}  // namespace mixtrace::runtime::io
