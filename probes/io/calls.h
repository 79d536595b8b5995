// The functions that --track=io stands in for, and where each keeps its arguments.
//
// A call's place in kIoCalls is its number in the trace, so new ones go at the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "protocol/plan.h"

namespace mixtrace::protocol {

// From the top of the stack down.
enum class IoApi : std::uint8_t { kHdf5, kVol, kMpi, kStdio, kPosix, kCount };
inline constexpr auto kIoApiCount = static_cast<std::size_t>(IoApi::kCount);

enum class IoShape : std::uint8_t {
  kOpen,           // The subject is a path.
  kOpenAt,         // The subject is a directory or a group, and a path follows it.
  kOpenAttribute,  // The subject is an object, and the attribute's name is at `detail`.
  kOpenByIndex,    // A member or an attribute of the object whose path is at `detail`, if any.
  kReopen,         // Gives another handle for the subject.
  kRead,
  kWrite,
  kCopy,  // Writes to the subject what it reads from the descriptor at `detail`.
  kClose,
  kResize,
  kOther,
  kMap,    // The subject is a descriptor.
  kRemap,  // The subject is an address, as it is for the next.
  kSyncMapping,
  // These are reported only where they close something.
  kRelease,  // Drops a reference to the subject.
  kCloseType,
  kShutDown,
  // These are not reported. The probe only learns from them.
  kUnmap,
  kForget,       // The subject is a descriptor that gets a new meaning.
  kForgetRange,  // So are all up to the next argument.
  kGetExtent,
  kRegisterConnector,
};

// How the size in bytes follows from the result, or from the arguments at `amount` and after it.
enum class IoAmount : std::uint8_t {
  kResult,
  kItems,       // The result, times the argument.
  kText,        // The length of the argument.
  kLine,        // One more.
  kCharacter,   // 1.
  kArgument,    // The argument itself.
  kTyped,       // MPI: a count and a type.
  kSelection,   // HDF5: a type, a selection in memory and one in the file.
  kSelections,  // Arrays of those, whose length is the first argument.
  kWhole,       // HDF5: a type, for each element of the subject.
  kChunk,       // HDF5: the offset of a chunk of the subject.
  kUnknown,
};

struct IoCall {
  static constexpr std::int8_t kAbsent = -1;
  static constexpr std::int8_t kStdin = -2, kStdout = -3;

  const char* name = nullptr;
  IoApi api{};
  IoShape shape{};
  std::int8_t arguments = 0;
  // Places among the arguments.
  std::int8_t subject = 0;
  std::int8_t amount = kAbsent;  // In a call that creates an HDF5 object, its dataspace.
  std::int8_t detail = kAbsent;
  IoAmount amount_kind = IoAmount::kResult;
  const char* symbol = nullptr;  // If it is not the name.
  // MPI: one whose name ends in "_c", with 64-bit counts. HDF5: one that ends in "_async", with
  // three more arguments in front and one behind.
  bool has_variant = false;
  bool is_collective = false;
  bool is_immediate = false;  // It only starts the transfer.
  bool has_request = false;   // As its last argument.
  bool is_variadic = false;   // The next call in the table takes a va_list instead.

  // --track=mem stands in for these too.
  constexpr bool changes_mappings() const {
    return shape == IoShape::kMap || shape == IoShape::kRemap || shape == IoShape::kUnmap;
  }
};

namespace io_table {

using enum IoShape;
using enum IoAmount;
using Place = std::int8_t;
inline constexpr Place kAbsent = IoCall::kAbsent, kStdin = IoCall::kStdin,
                       kStdout = IoCall::kStdout;

constexpr IoCall posix(const char* name, IoShape shape, Place arguments, Place subject = 0,
                       Place detail = kAbsent) {
  return {name, IoApi::kPosix, shape, arguments, subject, kAbsent, detail};
}

constexpr IoCall stdio(const char* name, IoShape shape, Place arguments, Place subject,
                       IoAmount kind = kResult, Place amount = kAbsent) {
  return {name, IoApi::kStdio, shape, arguments, subject, amount, kAbsent, kind};
}

constexpr IoCall mpi(const char* name, IoShape shape, Place arguments, Place count = kAbsent) {
  IoCall call{name, IoApi::kMpi, shape, arguments, 0, count, kAbsent, kTyped};
  call.has_variant = count != kAbsent;
  call.has_request = std::string_view(name).starts_with("MPI_File_i");
  call.is_immediate = call.has_request || std::string_view(name).ends_with("_begin");
  return call;
}

constexpr IoCall hdf5(const char* name, IoShape shape, Place arguments, Place amount = kAbsent,
                      IoAmount kind = kUnknown, Place detail = kAbsent) {
  return {name, IoApi::kHdf5, shape, arguments, kind == kSelections, amount, detail, kind};
}

// `slot` is its place in H5VL_class_t of version 3, in words.
constexpr IoCall vol(const char* name, IoShape shape, Place arguments, Place slot) {
  return {name, IoApi::kVol, shape, arguments, kAbsent, kAbsent, slot};
}

constexpr IoCall at(const char* symbol, IoCall call) { return call.symbol = symbol, call; }
constexpr IoCall variadic(IoCall call) { return call.is_variadic = true, call; }
constexpr IoCall collective(IoCall call) { return call.is_collective = true, call; }
constexpr IoCall or_async(IoCall call) { return call.has_variant = true, call; }
constexpr IoCall about(Place subject, IoCall call) { return call.subject = subject, call; }

inline constexpr IoCall kIoCalls[] = {
    {"", IoApi::kPosix, kForget},  // Number 0 means none.

    posix("open", kOpen, 3),
    posix("openat", kOpenAt, 4),
    posix("creat", kOpen, 2),
    posix("close", kClose, 1),
    posix("read", kRead, 3),
    posix("write", kWrite, 3),
    posix("pread", kRead, 4),
    posix("pwrite", kWrite, 4),
    posix("readv", kRead, 3),
    posix("writev", kWrite, 3),
    posix("preadv", kRead, 4),
    posix("pwritev", kWrite, 4),
    posix("preadv2", kRead, 5),
    posix("pwritev2", kWrite, 5),
    posix("sendfile", kCopy, 4, 0, 1),
    posix("copy_file_range", kCopy, 6, 2, 0),
    posix("splice", kCopy, 6, 2, 0),
    posix("lseek", kOther, 3),
    posix("fsync", kOther, 1),
    posix("fdatasync", kOther, 1),
    posix("ftruncate", kOther, 2),
    // What glibc calls where a thread must not be cancelled.
    at("__open_nocancel", posix("open", kOpen, 3)),
    at("__close_nocancel", posix("close", kClose, 1)),
    at("__read_nocancel", posix("read", kRead, 3)),
    at("__pread64_nocancel", posix("pread", kRead, 4)),
    at("__write_nocancel", posix("write", kWrite, 3)),
    posix("dup2", kForget, 2, 1),
    posix("dup3", kForget, 3, 1),
    posix("close_range", kForgetRange, 3),

    stdio("fopen", kOpen, 2, 0),
    stdio("fclose", kClose, 1, 0),
    stdio("fflush", kOther, 1, 0),
    stdio("fseek", kOther, 3, 0),
    stdio("fseeko", kOther, 3, 0),
    stdio("fread", kRead, 4, 3, kItems, 1),
    stdio("fread_unlocked", kRead, 4, 3, kItems, 1),
    at("__fread_chk", stdio("fread", kRead, 5, 4, kItems, 2)),
    stdio("fwrite", kWrite, 4, 3, kItems, 1),
    stdio("fwrite_unlocked", kWrite, 4, 3, kItems, 1),
    stdio("fgets", kRead, 3, 2, kText, 0),
    at("__fgets_chk", stdio("fgets", kRead, 4, 3, kText, 0)),
    stdio("getdelim", kRead, 4, 3),
    stdio("getline", kRead, 3, 2),
    stdio("fgetc", kRead, 1, 0, kCharacter),
    stdio("getchar", kRead, 0, kStdin, kCharacter),
    stdio("fputs", kWrite, 2, 1, kText, 0),
    stdio("fputs_unlocked", kWrite, 2, 1, kText, 0),
    stdio("puts", kWrite, 1, kStdout, kLine, 0),
    stdio("fputc", kWrite, 2, 1, kCharacter),
    stdio("putc", kWrite, 2, 1, kCharacter),
    stdio("putchar", kWrite, 1, kStdout, kCharacter),
    variadic(stdio("fprintf", kWrite, 3, 0)),
    stdio("vfprintf", kWrite, 3, 0),
    variadic(stdio("printf", kWrite, 2, kStdout)),
    stdio("vprintf", kWrite, 2, kStdout),
    at("__fprintf_chk", variadic(stdio("fprintf", kWrite, 4, 0))),
    at("__vfprintf_chk", stdio("vfprintf", kWrite, 4, 0)),
    at("__printf_chk", variadic(stdio("printf", kWrite, 3, kStdout))),
    at("__vprintf_chk", stdio("vprintf", kWrite, 3, kStdout)),

    collective(about(1, mpi("MPI_File_open", kOpen, 5))),
    collective(mpi("MPI_File_close", kClose, 1)),
    collective(mpi("MPI_File_sync", kOther, 1)),
    collective(mpi("MPI_File_set_size", kOther, 2)),
    collective(mpi("MPI_File_set_view", kOther, 6)),
    collective(mpi("MPI_File_preallocate", kOther, 2)),
    mpi("MPI_File_read", kRead, 5, 2),
    mpi("MPI_File_write", kWrite, 5, 2),
    mpi("MPI_File_read_at", kRead, 6, 3),
    mpi("MPI_File_write_at", kWrite, 6, 3),
    mpi("MPI_File_read_shared", kRead, 5, 2),
    mpi("MPI_File_write_shared", kWrite, 5, 2),
    mpi("MPI_File_iread", kRead, 5, 2),
    mpi("MPI_File_iwrite", kWrite, 5, 2),
    mpi("MPI_File_iread_at", kRead, 6, 3),
    mpi("MPI_File_iwrite_at", kWrite, 6, 3),
    mpi("MPI_File_iread_shared", kRead, 5, 2),
    mpi("MPI_File_iwrite_shared", kWrite, 5, 2),
    collective(mpi("MPI_File_read_all", kRead, 5, 2)),
    collective(mpi("MPI_File_write_all", kWrite, 5, 2)),
    collective(mpi("MPI_File_read_at_all", kRead, 6, 3)),
    collective(mpi("MPI_File_write_at_all", kWrite, 6, 3)),
    collective(mpi("MPI_File_read_ordered", kRead, 5, 2)),
    collective(mpi("MPI_File_write_ordered", kWrite, 5, 2)),
    collective(mpi("MPI_File_iread_all", kRead, 5, 2)),
    collective(mpi("MPI_File_iwrite_all", kWrite, 5, 2)),
    collective(mpi("MPI_File_iread_at_all", kRead, 6, 3)),
    collective(mpi("MPI_File_iwrite_at_all", kWrite, 6, 3)),
    collective(mpi("MPI_File_read_all_begin", kRead, 4, 2)),
    collective(mpi("MPI_File_write_all_begin", kWrite, 4, 2)),
    collective(mpi("MPI_File_read_at_all_begin", kRead, 5, 3)),
    collective(mpi("MPI_File_write_at_all_begin", kWrite, 5, 3)),
    collective(mpi("MPI_File_read_ordered_begin", kRead, 4, 2)),
    collective(mpi("MPI_File_write_ordered_begin", kWrite, 4, 2)),
    collective(mpi("MPI_File_read_all_end", kOther, 3)),
    collective(mpi("MPI_File_write_all_end", kOther, 3)),
    collective(mpi("MPI_File_read_at_all_end", kOther, 3)),
    collective(mpi("MPI_File_write_at_all_end", kOther, 3)),
    collective(mpi("MPI_File_read_ordered_end", kOther, 3)),
    collective(mpi("MPI_File_write_ordered_end", kOther, 3)),

    or_async(hdf5("H5Fcreate", kOpen, 4)),
    or_async(hdf5("H5Fopen", kOpen, 3)),
    or_async(hdf5("H5Freopen", kReopen, 1)),
    or_async(hdf5("H5Fflush", kOther, 2)),
    or_async(hdf5("H5Fclose", kClose, 1)),
    hdf5("H5Gcreate1", kOpenAt, 3),
    or_async(hdf5("H5Gcreate2", kOpenAt, 5)),
    hdf5("H5Gopen1", kOpenAt, 2),
    or_async(hdf5("H5Gopen2", kOpenAt, 3)),
    or_async(hdf5("H5Oopen", kOpenAt, 3)),
    or_async(hdf5("H5Ocopy", kOther, 6)),
    or_async(hdf5("H5Oflush", kOther, 1)),
    or_async(hdf5("H5Orefresh", kResize, 1)),
    or_async(hdf5("H5Oclose", kClose, 1)),
    hdf5("H5Dcreate1", kOpenAt, 5, 3),
    or_async(hdf5("H5Dcreate2", kOpenAt, 7, 3)),
    hdf5("H5Dopen1", kOpenAt, 2),
    or_async(hdf5("H5Dopen2", kOpenAt, 3)),
    or_async(hdf5("H5Dread", kRead, 6, 1, kSelection)),
    or_async(hdf5("H5Dwrite", kWrite, 6, 1, kSelection)),
    or_async(hdf5("H5Dread_multi", kRead, 7, 2, kSelections)),
    or_async(hdf5("H5Dwrite_multi", kWrite, 7, 2, kSelections)),
    hdf5("H5Dread_chunk", kRead, 5, 2, kChunk),
    hdf5("H5Dwrite_chunk", kWrite, 6, 4, kArgument),
    or_async(hdf5("H5Dset_extent", kResize, 2)),
    hdf5("H5Dextend", kResize, 2),
    hdf5("H5Drefresh", kResize, 1),
    hdf5("H5Dflush", kOther, 1),
    or_async(hdf5("H5Dclose", kClose, 1)),
    hdf5("H5Acreate1", kOpenAttribute, 5, 3, kUnknown, 1),
    or_async(hdf5("H5Acreate2", kOpenAttribute, 6, 3, kUnknown, 1)),
    or_async(hdf5("H5Acreate_by_name", kOpenAttribute, 8, 4, kUnknown, 2)),
    or_async(hdf5("H5Aopen", kOpenAttribute, 3, kAbsent, kUnknown, 1)),
    or_async(hdf5("H5Aopen_by_name", kOpenAttribute, 5, kAbsent, kUnknown, 2)),
    or_async(hdf5("H5Aread", kRead, 3, 1, kWhole)),
    or_async(hdf5("H5Awrite", kWrite, 3, 1, kWhole)),
    hdf5("H5Dget_space", kGetExtent, 1),
    hdf5("H5Aget_space", kGetExtent, 1),
    hdf5("H5close", kShutDown, 0),
    hdf5("H5VLregister_connector", kRegisterConnector, 2),

    vol("attr_read", kRead, 5, 19),
    vol("attr_write", kWrite, 5, 20),
    vol("dataset_create", kOpen, 10, 25),
    vol("dataset_open", kOpen, 6, 26),
    vol("dataset_read", kRead, 8, 27),
    vol("dataset_write", kWrite, 8, 28),
    vol("dataset_close", kClose, 3, 32),
    vol("file_create", kOpen, 6, 39),
    vol("file_open", kOpen, 5, 40),
    vol("file_specific", kOther, 4, 42),
    vol("file_close", kClose, 3, 44),
    vol("request_wait", kOther, 3, 65),

    or_async(hdf5("H5Gclose", kClose, 1)),
    or_async(hdf5("H5Aclose", kClose, 1)),
    hdf5("H5Idec_ref", kRelease, 1),
    hdf5("H5Tclose", kCloseType, 1),
    at("H5_term_library", hdf5("H5close", kShutDown, 0)),  // At exit, or in MPI_Finalize.
    hdf5("H5Gflush", kOther, 1),
    hdf5("H5Aopen_name", kOpenAttribute, 2, kAbsent, kUnknown, 1),
    hdf5("H5Aopen_idx", kOpenByIndex, 2),
    hdf5("H5Aopen_by_idx", kOpenByIndex, 7, kAbsent, kUnknown, 1),
    hdf5("H5Oopen_by_idx", kOpenByIndex, 6, kAbsent, kUnknown, 1),

    posix("mmap", kMap, 6, 4),
    posix("mremap", kRemap, 5),
    posix("munmap", kUnmap, 2),
    posix("msync", kSyncMapping, 3),
};

}  // namespace io_table

using io_table::kIoCalls;
inline constexpr std::size_t kIoCallCount = std::size(kIoCalls);

// One function of a library: twice its call's number, plus 1 for the variant.
struct IoFunction {
  static constexpr int kBits = 9;
  static constexpr int kAsyncArgumentsInFront = 3;

  std::uint16_t number = 0;

  constexpr const IoCall& spec() const { return kIoCalls[number / 2]; }
  constexpr bool is_variant() const { return number % 2 != 0; }
  constexpr bool exists() const {
    return number >= 2 && number / 2 < kIoCallCount && (!is_variant() || spec().has_variant);
  }
  constexpr bool is_async() const { return is_variant() && spec().api == IoApi::kHdf5; }
  constexpr int arguments() const {
    return spec().arguments + (is_async() ? kAsyncArgumentsInFront + 1 : 0);
  }
  // What a variadic function's stand-in calls.
  constexpr IoFunction with_list() const { return {static_cast<std::uint16_t>(number + 2)}; }

  constexpr bool operator==(const IoFunction&) const = default;
};
inline constexpr std::uint16_t kIoFunctionLimit = 2 * kIoCallCount;
static_assert(kIoFunctionLimit <= 1 << IoFunction::kBits);

// The first whose symbol is `prefix` and then `rest`; number 0 if there is none.
constexpr IoFunction find_io_function(std::string_view prefix, std::string_view rest = "") {
  for (std::uint16_t number = 2; number < kIoFunctionLimit; number += 2) {
    const IoFunction function{number};
    const IoCall& call = function.spec();
    const std::string_view symbol = call.symbol != nullptr ? call.symbol : call.name;
    if (symbol.starts_with(prefix) && symbol.substr(prefix.size()) == rest) return function;
  }
  return {};
}

// What the probe calls, and does not stand in for.
enum class IoHelper : std::uint8_t {
  kMpiErrorString,
  kGetType,
  kIsValid,
  kTypeSize,
  kSelectedPoints,
  kAllPoints,
  kCloseSpace,
  kFileName,
  kWalkErrors,
  kHandlerIsV2,
  kGetHandler,
  kSetHandler,
  // A program that has HDF5 linked in may lack these.
  kObjectName,
  kAttributeName,
  kChunkSize,
  // From here on, all or none are used.
  kTypeClass,
  kHasClass,
  kIsVariableText,
  kBaseType,
  kMemberCount,
  kMemberClass,
  kMemberOffset,
  kMemberType,
  kForEachElement,
  kCount,
};

inline constexpr const char* kIoHelperNames[] = {"PMPI_Error_string",
                                                 "H5Iget_type",
                                                 "H5Iis_valid",
                                                 "H5Tget_size",
                                                 "H5Sget_select_npoints",
                                                 "H5Sget_simple_extent_npoints",
                                                 "H5Sclose",
                                                 "H5Fget_name",
                                                 "H5Ewalk2",
                                                 "H5Eauto_is_v2",
                                                 "H5Eget_auto2",
                                                 "H5Eset_auto2",
                                                 "H5Iget_name",
                                                 "H5Aget_name",
                                                 "H5Dget_chunk_storage_size",
                                                 "H5Tget_class",
                                                 "H5Tdetect_class",
                                                 "H5Tis_variable_str",
                                                 "H5Tget_super",
                                                 "H5Tget_nmembers",
                                                 "H5Tget_member_class",
                                                 "H5Tget_member_offset",
                                                 "H5Tget_member_type",
                                                 "H5Diterate"};
static_assert(std::size(kIoHelperNames) == static_cast<std::size_t>(IoHelper::kCount));

// Every plugin of HDF5 exports the same two names, so each gets bindings of its own.
inline constexpr std::uint32_t kMostHdf5Plugins = 32;

inline constexpr BindingFamily kIoBindings{5};

constexpr Binding io_binding(IoFunction function) { return binding(kIoBindings, function.number); }
constexpr Binding plugin_info_binding(std::uint32_t plugin) {
  return binding(kIoBindings, kIoFunctionLimit + 2 * plugin);
}
constexpr Binding plugin_type_binding(std::uint32_t plugin) {
  return binding(kIoBindings, kIoFunctionLimit + 2 * plugin + 1);
}
constexpr Binding io_binding(IoHelper helper) {
  return binding(kIoBindings,
                 kIoFunctionLimit + 2 * kMostHdf5Plugins + static_cast<std::uint32_t>(helper));
}
static_assert(io_binding(IoHelper::kCount) <= binding(kIoBindings, kBindingsPerFamily));

}  // namespace mixtrace::protocol
