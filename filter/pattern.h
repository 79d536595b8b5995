// A pattern for functions, compared with their displayed names. Matching is thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "filter/config.h"

namespace mixtrace::filter {

// Demangles a symbol when a pattern first asks for it.
class DisplayedName {
 public:
  DisplayedName(std::string_view symbol, symbols::DemangleStyle style)
      : symbol_(symbol), style_(style) {}

  const std::string& get() {
    if (!name_) name_ = symbols::demangle(symbol_, style_);
    return *name_;
  }

 private:
  std::string_view symbol_;
  symbols::DemangleStyle style_;
  std::optional<std::string> name_;
};

bool has_pattern_characters(std::string_view text);

// One that matches this displayed name and no other.
std::string pattern_for(std::string_view name, PatternLanguage language);

class Pattern {
 public:
  // Warns of a regular expression that does not compile, and takes it as a plain name.
  Pattern(std::string_view text, PatternLanguage language, symbols::DemangleStyle style);
  Pattern(Pattern&&) noexcept;
  ~Pattern();

  bool matches(DisplayedName& name) const;
  bool is_exact() const { return kind_ == Kind::kEqual; }

 private:
  enum class Kind { kEverything, kEqual, kPrefix, kSubstring, kGlob, kRegex };
  class Regex;

  void compile_regex();

  Kind kind_ = Kind::kEqual;
  std::string text_;
  std::unique_ptr<Regex> regex_;
};

}  // namespace mixtrace::filter
