// Keeps the facts about each file's code in the user's cache directory, so that a second run, or 63
// of 64 ranks, need not disassemble it. The cache is optional: any failure only costs time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "arch/code_facts.h"

namespace mixtrace::planner {

class FactsCache {
 public:
  static constexpr std::uint64_t kDefaultLimit = std::uint64_t{512} << 20;

  // $MIXTRACE_CACHE, $XDG_CACHE_HOME/mixtrace or ~/.cache/mixtrace. Empty for none.
  static std::string default_directory();

  explicit FactsCache(std::string directory, std::uint64_t size_limit = kDefaultLimit);

  // Tells this file, with these functions, as this build of mixtrace sees it, from any other.
  static std::string key_for(const symbols::ElfFile& file,
                             std::span<const symbols::FunctionSymbol> functions);

  // Of several processes that miss at once, one computes while the others wait for a time.
  ModuleFacts find_or_compute(const std::string& key, std::size_t function_count,
                              const std::function<ModuleFacts()>& compute) const;

 private:
  std::string directory_;
  std::uint64_t size_limit_;
};

}  // namespace mixtrace::planner
