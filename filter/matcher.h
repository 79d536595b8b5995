// One item of an option, ready for matching: a pattern, the modules that it searches, and what it
// has found so far. Thread-safe.
#pragma once

#include <atomic>
#include <optional>

#include "filter/item.h"
#include "filter/pattern.h"
#include "filter/rule_set.h"

namespace mixtrace::filter {

class SharedFlag {
 public:
  // Written once only, or planning threads would pass the cache line back and forth.
  void raise() {
    if (!is_raised()) raised_.store(true, std::memory_order_relaxed);
  }
  bool is_raised() const { return raised_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> raised_{false};
};

// Whether a module word is @kernel or @k.
bool is_kernel_word(const std::string& word);

class Matcher {
 public:
  // What an item without a module word searches.
  enum class DefaultScope { kAllModules, kExecutable };

  Matcher(std::string option, const Item& item, DefaultScope scope, const Config& config);

  bool names_library_calls() const { return executable_library_calls_; }
  bool covers(const ModuleRef& module) const;
  bool matches(const ModuleRef& module, const FunctionRef& function, DisplayedName& name) const;

  // The pattern is a plain name.
  bool is_exact() const { return pattern_.is_exact(); }
  bool has_matched() const { return matched_.is_raised(); }
  std::optional<Unmatched> unmatched() const;

 private:
  bool searches(const ModuleRef& module, bool for_library_call) const;

  std::string option_, text_;
  Pattern pattern_;
  bool covers_regions_;  // The name of a function stands for its OpenMP regions too.
  bool all_modules_ = false;
  bool kernel_ = false;
  bool executable_ = false;
  bool executable_library_calls_ = false;  // @plt
  std::vector<std::string> module_words_;
  mutable SharedFlag module_seen_, matched_;
};

}  // namespace mixtrace::filter
