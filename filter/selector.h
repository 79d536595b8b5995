// One item of an option, ready for matching: a pattern, the modules that it searches, and what it
// has found so far. Thread-safe.
#pragma once

#include <atomic>
#include <optional>

#include "filter/item.h"
#include "filter/pattern.h"
#include "filter/selection.h"

namespace mixtrace::filter {

class Selector {
 public:
  // What an item without a module word searches.
  enum class DefaultScope { kAllModules, kExecutable };

  Selector(std::string option, const Item& item, DefaultScope scope, const Config& config);

  bool covers(const ModuleRef& module) const;
  bool matches(const ModuleRef& module, const FunctionRef& function, DisplayedName& name) const;

  bool has_matched() const { return matched_.load(std::memory_order_relaxed); }
  std::optional<Unmatched> unmatched() const;

 private:
  bool searches(const ModuleRef& module, bool for_library_call) const;

  std::string option_, text_;
  Pattern pattern_;
  bool all_modules_ = false;
  bool executable_ = false;
  bool executable_library_calls_ = false;  // @plt
  std::vector<std::string> module_words_;
  mutable std::atomic<bool> module_seen_{false};
  mutable std::atomic<bool> matched_{false};
};

}  // namespace mixtrace::filter
