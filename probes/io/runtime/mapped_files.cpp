#include "probes/io/runtime/mapped_files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>

#include "libmcount/probe_kit/mapping_table.h"
#include "probes/io/runtime/names.h"
#include "probes/io/runtime/operation.h"

namespace mixtrace::runtime::io {
namespace {

constexpr Word kMapFailed = ~Word{0};
constexpr int kFlagsPlace = 3, kDescriptorPlace = 4;

constinit MappingTable mapped{};  // An owner is the name of the file.
constinit std::atomic<bool> has_mapped{false};

void forget(Word address, Word size) {
  if (!has_mapped) return;
  Word start = 0;
  while (mapped.take_piece(address, end_of_pages(address, size), start).owner != 0) {
  }
}

void remember(Word address, Word size, IoName file) {
  forget(address, size);
  if (file == 0) return;
  has_mapped = true;
  mapped.put(address, {file, end_of_pages(0, size)});
}

IoName file_at(Word address) { return has_mapped ? mapped.owner_at(address) : 0; }

// Also reports the call. `bytes` are those that it adds.
Word run_mapping(const Invocation& call, IoName file, Word bytes) {
  const Transfer transfer{.file = file, .direction = IoDirection::kMap, .bytes = bytes};
  Operation operation(call);
  const Word address = operation.run();
  if (address == kMapFailed) {
    operation.report_failure(transfer, last_error());
  } else {
    operation.report(transfer);
  }
  return address;
}

Word observe_mmap(const Invocation& call) {
  const bool is_file = maps_file(call.arguments);
  const IoName file = is_file ? name_of_descriptor(static_cast<int>(call.subject())) : 0;
  const Word address = is_file ? run_mapping(call, file, call[1]) : call.run();
  if (address != kMapFailed && (is_file || (call[kFlagsPlace] & MAP_FIXED) != 0))
    remember(address, call[1], file);
  return address;
}

// As in munmap, the range goes first: after the call, another thread may have its addresses.
Word observe_mremap(const Invocation& call) {
  const Word old = call[0], old_size = call[1], size = call[2];
  const IoName file = file_at(old);
  if (file == 0) return call.run();
  forget(old, old_size);
  const Word address = run_mapping(call, file, size > old_size ? size - old_size : 0);
  address == kMapFailed ? remember(old, old_size, file) : remember(address, size, file);
  return address;
}

Word observe_msync(const Invocation& call) {
  const Transfer transfer{.file = file_at(call.subject())};
  Operation operation(call);
  const Word result = operation.run();
  if (static_cast<int>(result) != 0) {
    // Unwinders call it to test an address.
    if (transfer.file != 0) operation.report_failure(transfer, last_error());
  } else if (transfer.file != 0) {
    operation.report(transfer);
  }
  return result;
}

}  // namespace

// /dev/zero is the older way to ask for anonymous memory.
bool maps_file(const Word* arguments) {
  constexpr dev_t kZeroDevice = 1 << 8 | 5;
  if ((arguments[kFlagsPlace] & MAP_ANONYMOUS) != 0) return false;
  struct stat status;
  return system_call(SYS_fstat, arguments[kDescriptorPlace], &status) != 0 ||
         !S_ISCHR(status.st_mode) || status.st_rdev != kZeroDevice;
}

Word observe_mapping(const Invocation& call) {
  switch (call.spec().shape) {
    case IoShape::kMap:
      return observe_mmap(call);
    case IoShape::kRemap:
      return observe_mremap(call);
    case IoShape::kSyncMapping:
      return observe_msync(call);
    default:
      if (call[0] % page_size == 0) forget(call[0], call[1]);  // Else it will fail.
      return call.run();
  }
}

}  // namespace mixtrace::runtime::io
