#include "compat/read/argument_layout.h"

#include <fnmatch.h>
#include <regex.h>
#include <strings.h>

#include <algorithm>
#include <string>

#include "trace/text_fields.h"
#include "utils/files.h"

namespace mixtrace::trace::uftrace {
namespace {

// regcomp takes exponential time or memory on some patterns, and these come from a file.
bool is_tame_regex(std::string_view pattern) {
  const auto count = [&](std::string_view set) {
    return std::count_if(pattern.begin(), pattern.end(),
                         [&](char c) { return set.find(c) != std::string_view::npos; });
  };
  const auto back_reference =
      std::adjacent_find(pattern.begin(), pattern.end(),
                         [](char a, char b) { return a == '\\' && b >= '0' && b <= '9'; });
  std::size_t copies = 1;  // That {M,N} makes of a part.
  for (std::size_t at = 0; (at = pattern.find('{', at)) != pattern.npos && copies <= 64; ++at) {
    std::string_view bounds = pattern.substr(at + 1, pattern.find('}', at) - at - 1);
    const std::size_t least = parse_number<std::uint32_t>(take_until(bounds, ',')).value_or(0);
    copies *= 1 + std::max<std::size_t>(least, parse_number<std::uint32_t>(bounds).value_or(0));
  }
  return pattern.size() <= 512 && copies <= 64 && count("{") <= 2 && count("+*?") <= 6 &&
         count("^$\\") <= 12 && back_reference == pattern.end();
}

class LayoutFinder {
 public:
  explicit LayoutFinder(const LayoutQuery& query) : query_(query), name_(displayed_name()) {}

  std::optional<SpecList> find() {
    const RecordingStart& start = query_.info.start;
    for (std::string_view items = query_.result ? start.return_specs : start.argument_specs;
         !items.empty();) {
      if (!apply_item(take_until(items, ';'))) return std::nullopt;
    }
    if (specs_.empty() && start.auto_arguments) {
      merge_specs(specs_, specs_in(known_signature()), false);
    }
    return specs_.empty() ? std::nullopt : std::optional(specs_);
  }

 private:
  std::string displayed_name() const {
    if (!query_.signature.displayed_name.empty()) return query_.signature.displayed_name;
    return demangled(query_.function.symbol);
  }

  std::string demangled(std::string_view name) const {
    return query_.demangler != nullptr && name.starts_with("_Z") ? query_.demangler(name)
                                                                 : std::string(name);
  }

  bool is_named(std::string_view name) const {
    return name == query_.function.symbol || demangled(name) == name_;
  }

  // Nothing if the pattern is too complex.
  std::optional<bool> matches(const std::string& pattern) const {
    if (query_.info.start.pattern_language == "glob") {
      return ::fnmatch(pattern.c_str(), name_.c_str(), 0) == 0;
    }
    if (!is_tame_regex(pattern)) return std::nullopt;
    regex_t regex;
    if (::regcomp(&regex, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return pattern == name_;
    const bool found = ::regexec(&regex, name_.c_str(), 0, nullptr, 0) == 0;
    ::regfree(&regex);
    return found;
  }

  bool is_in_module(const std::string& word) const {
    if (::strcasecmp(word.c_str(), "plt") == 0) {
      return query_.function.kind == FunctionKind::kLibraryCall;
    }
    return file_name(query_.module_path).starts_with(word);
  }

  // PATTERN[@WORD,...]. Returns false if it cannot be told whether the item applies.
  bool apply_item(std::string_view item) {
    const std::string pattern(take_until(item, '@'));
    bool has_specs = false;
    for (std::string_view words = item; !words.empty();) {
      const std::string_view word = take_until(words, ',');
      has_specs |= is_spec(word);
      if (!is_spec(word) && !is_in_module(std::string(word))) return true;
    }
    const bool exact = query_.info.start.pattern_language == "simple" ||
                       pattern.starts_with("operator ") ||
                       pattern.find_first_of(".?*+-^$|()[]{}") == std::string::npos;
    const std::optional<bool> applies = exact ? is_named(pattern) : matches(pattern);
    if (applies.value_or(false)) {
      merge_specs(specs_, specs_in(has_specs ? item : known_signature()), exact);
    }
    return applies.has_value();
  }

  SpecList specs_in(std::string_view words) const {
    SpecList specs = parse_specs(words, query_.result, query_.info.word_size);
    // To uftrace an integer result and a floating-point one are two places, and it stores both.
    for (ValueSpec& spec : specs) {
      if (query_.result && spec.format == ValueFormat::kFloat) spec.number = 1;
    }
    return specs;
  }

  // From debug information, or else from the recorder's built-in list.
  std::string_view known_signature() const {
    const std::string& own = query_.result ? query_.signature.result : query_.signature.arguments;
    if (!own.empty()) return own;
    for (std::string_view items = query_.result ? query_.info.builtin_returns
                                                : query_.info.builtin_arguments;
         !items.empty();) {
      std::string_view item = take_until(items, ';');
      if (is_named(take_until(item, '@'))) return item;
    }
    return {};
  }

  const LayoutQuery& query_;
  const std::string name_;
  SpecList specs_;
};

}  // namespace

std::optional<SpecList> find_layout(const LayoutQuery& query) { return LayoutFinder(query).find(); }

}  // namespace mixtrace::trace::uftrace
