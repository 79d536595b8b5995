// The last step to a file's facts, which each architecture defines.
#pragma once

#include <span>

#include "arch/function_scan.h"

namespace mixtrace::planner {

struct ScannedCode {
  const symbols::ElfFile& file;
  std::span<const symbols::FunctionSymbol> functions;
  std::span<const FunctionScan> scans;  // In step with them.
  const References& references;
};

// Decides how each entry without an obstacle so far takes a jump, or what keeps it from one.
void choose_entries(const ScannedCode& code, std::span<FunctionFacts> facts);

}  // namespace mixtrace::planner
