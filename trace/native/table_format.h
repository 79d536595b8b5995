// The fields of the records in tables.dat, for a FieldWriter or a FieldReader. The head of each
// record is the id that it defines or refers to, so a lost record shifts no other.
#pragma once

#include <cstddef>

#include "trace/limits.h"

namespace mixtrace::trace::native {

// Functions come in blocks of about this many bytes before compression.
constexpr std::size_t kFunctionBlockSize = std::size_t{128} << 10;
constexpr std::size_t kMaxFunctionBlockSize = kFunctionBlockSize + 3 * kMaxTextSize;

auto visit_module(auto& module, auto&& fields) { return fields(module.path, module.build_id); }

auto visit_function(auto& function, auto&& fields) {
  return fields(function.symbol, function.module, function.kind, function.address, function.size,
                function.file, function.line, function.library);
}

auto visit_session(auto& session, auto&& fields) {
  return fields(session.name, session.pid, session.start, session.executable);
}

auto visit_mapping(auto& mapping, auto&& fields) {
  return fields(mapping.module, mapping.bias, mapping.since, mapping.loaded_late);
}

auto visit_stream(auto& stream, auto&& fields) {
  return fields(stream.session, stream.pid, stream.tid, stream.parent_pid, stream.forked,
                stream.name, stream.start);
}

auto visit_renaming(auto& renaming, auto&& fields) {
  return fields(renaming.session, renaming.tid, renaming.time, renaming.name);
}

}  // namespace mixtrace::trace::native
