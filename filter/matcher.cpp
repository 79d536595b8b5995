#include "filter/matcher.h"

#include <fnmatch.h>
#include <strings.h>

#include "utils/error.h"
#include "utils/files.h"

namespace mixtrace::filter {
namespace {

bool names_module(const std::string& word, const ModuleRef& module) {
  const bool is_glob = word.find_first_of("*?[") != std::string::npos;
  for (const std::string& name : module.names) {
    if (name.starts_with(word) || (is_glob && ::fnmatch(word.c_str(), name.c_str(), 0) == 0))
      return true;
  }
  return false;
}

}  // namespace

bool is_kernel_word(const std::string& word) {
  return ::strcasecmp(word.c_str(), "kernel") == 0 || word == "k";
}

Matcher::Matcher(std::string option, const Item& item, DefaultScope scope, const Config& config)
    : option_(std::move(option)),
      text_(item.text),
      pattern_(item.pattern, config.language, config.demangle),
      covers_regions_(item.actions.empty() &&
                      (option_ == "-F" || option_ == "-N" || option_ == "-P" || option_ == "-U")) {
  if (item.modules.empty())
    (scope == DefaultScope::kAllModules ? all_modules_ : executable_) = true;
  const std::string what = "cannot use " + option_ + " '" + text_ + "'";
  for (const std::string& word : item.modules) {
    if (word == "*" || word == ".*") {
      all_modules_ = true;
    } else if (::strcasecmp(word.c_str(), "plt") == 0) {
      executable_library_calls_ = true;
    } else if (is_kernel_word(word)) {
      kernel_ = true;
    } else if (file_name(word).empty()) {
      throw Error(what, "'" + word + "' is a directory", "give the start of a module's file name");
    } else {
      module_words_.emplace_back(file_name(word));
    }
  }
}

bool Matcher::searches(const ModuleRef& module, bool for_library_call) const {
  if (module.is_kernel) return kernel_;
  if (all_modules_) return true;
  if (module.is_executable && (executable_ || (executable_library_calls_ && for_library_call)))
    return true;
  for (const std::string& word : module_words_) {
    if (names_module(word, module)) {
      module_seen_.raise();
      return true;
    }
  }
  return false;
}

bool Matcher::covers(const ModuleRef& module) const { return searches(module, true); }

bool Matcher::matches(const ModuleRef& module, const FunctionRef& function,
                      DisplayedName& name) const {
  if (!searches(module, function.is_library_call) || !pattern_.matches(name, covers_regions_))
    return false;
  matched_.raise();
  return true;
}

std::optional<Unmatched> Matcher::unmatched() const {
  if (has_matched()) return std::nullopt;
  return Unmatched{
      .option = option_,
      .item = text_,
      .module_missing = !all_modules_ && !module_words_.empty() && !module_seen_.is_raised()};
}

}  // namespace mixtrace::filter
