// A pattern for functions, compared with their displayed names. Matching is thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "filter/config.h"

namespace mixtrace::filter {

// Demangles a symbol when a pattern first asks for it.
class DisplayedName {
 public:
  DisplayedName(std::string_view symbol, symbols::DemangleStyle style)
      : symbol_(symbol), style_(style) {}

  // Another name by which the user may mean the function.
  struct Alternative {
    enum Kind {
      kName,     // One of several that are shown, or a Fortran procedure's without its module.
      kFortran,  // Likewise, but only for a plain name, in either case.
      kExact,    // Only for a plain name, such as the linker's symbol.
    };
    std::string text;
    Kind kind = kName;
    bool is_owner = false;  // It names the owner of this OpenMP region.
  };

  const std::string& get() {
    if (!name_) name_ = symbols::demangle(symbol_, style_);
    return *name_;
  }
  const std::vector<Alternative>& alternatives();
  // Whether this plain name means the function. A region goes by its owner's too, if that is asked.
  bool is(const std::string& text, bool with_owner = false);

 private:
  std::string_view symbol_;
  symbols::DemangleStyle style_;
  std::optional<std::string> name_;
  std::optional<std::vector<Alternative>> alternatives_;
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

  // `with_owner` is as for DisplayedName::is().
  bool matches(DisplayedName& name, bool with_owner = false) const;
  bool is_exact() const { return kind_ == Kind::kEqual; }

 private:
  enum class Kind { kEverything, kEqual, kPrefix, kSubstring, kGlob, kRegex };
  class Regex;

  void compile_regex();
  bool fits(const std::string& name) const;

  Kind kind_ = Kind::kEqual;
  std::string text_;
  std::unique_ptr<Regex> regex_;
};

}  // namespace mixtrace::filter
