// Recorded arguments carry neither length nor types. To step over them a reader must work out the
// function's list of specs exactly as the recorder did.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "compat/read/open_options.h"
#include "compat/read/recording_info.h"
#include "compat/read/symbol_files.h"

namespace mixtrace::trace::uftrace {

struct LayoutQuery {
  const RecordingInfo& info;
  const Function& function;
  const Signature& signature;
  std::string_view module_path;
  Demangler demangler = nullptr;
  bool result = false;  // Of the return value, not of the arguments.
};

// Nothing if no spec is known, or if that depends on a pattern too complex to try.
std::optional<SpecList> find_layout(const LayoutQuery& query);

}  // namespace mixtrace::trace::uftrace
