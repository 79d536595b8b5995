// Answers the questions about code that the runtime has when it works out a call path. Not
// thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/code_info.h"
#include "recorder/services/catalog.h"
#include "symbols/demangle.h"

namespace mixtrace::recorder {

// An answer that still lacks its CodeInfo::inlined, as DWARF is read without holding up others.
struct CodeDescription {
  protocol::CodeInfo info;
  planner::ModuleFile* file = nullptr;   // Null if no inlined calls are to be looked for.
  std::uint64_t function = 0, call = 0;  // Addresses in that file.
};

class CodeDescriber {
 public:
  CodeDescriber(Catalog& catalog, symbols::DemangleStyle style)
      : catalog_(catalog), style_(style) {}

  CodeDescription describe_function(const planner::ModuleList& all, std::uint32_t function);
  // `module` holds the address.
  CodeDescription describe_return(const planner::LoadedModule& module, std::uint64_t address);

  // Returns the CodeInfo::inlined of an instruction with these frames.
  std::uint32_t add_inlined_calls(planner::ModuleFile& file,
                                  std::span<const symbols::SourceFrame> frames);
  protocol::CodeInfo describe_inlined_call(std::uint64_t call) const;

 private:
  void describe_name(std::string_view symbol, protocol::CodeInfo& info) const;

  Catalog& catalog_;
  const symbols::DemangleStyle style_;
  std::vector<protocol::CodeInfo> inlined_calls_{1};
  // By the inlined call around it, and its function.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> inlined_call_ids_;
};

}  // namespace mixtrace::recorder
