// Answers the questions about code that the runtime has when it works out a call path. Not
// thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "protocol/tracks.h"
#include "recorder/planning/catalog.h"
#include "symbols/demangle.h"
#include "symbols/frame_rules.h"

namespace mixtrace::recorder {

class CodeDescriber {
 public:
  CodeDescriber(Catalog& catalog, symbols::DemangleStyle style)
      : catalog_(catalog), style_(style) {}

  protocol::CodeInfo describe_function(const ModuleList& all, std::uint32_t function);
  // `module` holds the address.
  protocol::CodeInfo describe_return(const LoadedModule& module, std::uint64_t address);
  // Of the runtime's own code, which no path shows.
  protocol::CodeInfo describe_runtime_return(ModuleFile& file, std::uint64_t file_address);

 private:
  void describe_name(std::string_view symbol, protocol::CodeInfo& info) const;
  void describe_frame(ModuleFile& file, std::uint64_t address, protocol::CodeInfo& info);

  Catalog& catalog_;
  const symbols::DemangleStyle style_;
  std::map<const ModuleFile*, symbols::FrameRules> rules_;
};

}  // namespace mixtrace::recorder
