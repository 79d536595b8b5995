// The program's HDF5 library, 1.10 or later, without its header.
//
// Most of its functions clear the thread's error stack, and call the program's handler if they
// fail. So we ask our questions before the program's call, which clears the stack anyway, or after
// one that has succeeded; and only about identifiers that we know to be valid.
#pragma once

#include <optional>

#include "probes/io/runtime/invocation.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::io::hdf5 {

using Id = std::int64_t;

enum class IdType : int { kFile = 1, kGroup, kDatatype, kDataspace, kDataset };

// For what the library knows by heart.
template <typename Result, typename... Arguments>
Result ask(IoHelper helper, Arguments... arguments) {
  const Unrecorded unrecorded;
  return call_helper<Result>(helper, arguments...);
}

// A negative value for what is no identifier.
IdType type_of(Id id);
bool is_attribute(IdType type);
bool is_open(Id id);

// Nothing if the identifier is of another type.
std::optional<std::uint64_t> size_of_type(Id type);
std::optional<std::uint64_t> selected_points(Id space);
std::optional<std::uint64_t> all_points(Id space);

// These go through the object's connector, which may take notice, or wait for earlier
// operations.
std::optional<std::uint64_t> ask_for_points(Id object);
IoName ask_for_file(Id object);
// An attribute's own name, or the path of another object. If that was opened without a path, as by
// reference, the library would search the file for one.
IoName ask_for_name(Id object);
// As it is stored.
std::optional<std::uint64_t> ask_for_chunk_size(Id dataset, Word offset);

// The innermost error on the stack, which stays as it is.
IoName describe_error();

}  // namespace mixtrace::runtime::io::hdf5
#pragma GCC visibility pop
