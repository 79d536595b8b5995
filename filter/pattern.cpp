#include "filter/pattern.h"

#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "utils/log.h"

namespace mixtrace::filter {

bool has_pattern_characters(std::string_view text) {
  return text.find_first_of(".?*+-^$|()[]{}") != std::string_view::npos;
}

namespace {

bool is_literal(std::string_view regex) {
  return !has_pattern_characters(regex) && regex.find('\\') == std::string_view::npos;
}

// Such as "operator new[]" or "Matrix::operator*", which as an expression would match every
// operator.
bool is_operator_name(std::string_view text) {
  if (text.starts_with("operator ")) return true;
  constexpr std::string_view kSpellings[] = {
      "()",  "[]", "(cast)", "+",  "++", "+=", "*",      "*=",
      "->*", "|",  "||",     "|=", "^",  "^=", " new[]", " delete[]"};
  const std::size_t at = text.rfind("operator");
  if (at == std::string_view::npos) return false;
  // The scope may hold a lambda: main::$_0::operator().
  return text.substr(0, at).find_first_of(".?*+^|[]{}\\") == std::string_view::npos &&
         std::find(std::begin(kSpellings), std::end(kSpellings),
                   text.substr(at + sizeof "operator" - 1)) != std::end(kSpellings);
}

}  // namespace

std::string pattern_for(std::string_view name, PatternLanguage language) {
  const bool is_regex = language == PatternLanguage::kRegex;
  if (language == PatternLanguage::kSimple || !has_pattern_characters(name) ||
      (is_regex && is_operator_name(name))) {
    return std::string(name);
  }
  const std::string_view special = is_regex ? ".?*+^$|()[{\\" : "?*[\\";
  std::string pattern;
  for (const char letter : name) {
    if (special.find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return is_regex ? "^" + pattern + "$" : pattern;
}

// glibc locks a compiled expression while it matches, so threads get copies of their own.
class Pattern::Regex {
 public:
  explicit Regex(std::string text) : text_(std::move(text)) {}

  // Empty if it compiles.
  std::string error() {
    const Copy& copy = own_copy();
    char message[128] = "";
    if (copy.status != 0) ::regerror(copy.status, &copy.compiled, message, sizeof message);
    return message;
  }

  bool matches(const std::string& name) {
    const Copy& copy = own_copy();
    return copy.status == 0 && ::regexec(&copy.compiled, name.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  struct Copy {
    ~Copy() {
      if (status == 0) ::regfree(&compiled);
    }
    std::once_flag once;
    regex_t compiled{};
    int status = REG_BADPAT;
  };

  const Copy& own_copy() {
    static std::atomic<unsigned> thread_count;
    thread_local const unsigned thread = thread_count++;
    Copy& copy = copies_[thread % copies_.size()];
    std::call_once(copy.once, [&] {
      copy.status = ::regcomp(&copy.compiled, text_.c_str(), REG_EXTENDED | REG_NOSUB);
    });
    return copy;
  }

  const std::string text_;
  std::array<Copy, 16> copies_;
};

Pattern::Pattern(std::string_view text, PatternLanguage language, symbols::DemangleStyle style)
    : text_(text) {
  // A mangled pattern means that one name, whatever characters the name has.
  if (std::string name = symbols::demangle(text, style); name != text) {
    text_ = std::move(name);
  } else if (language == PatternLanguage::kSimple || !has_pattern_characters(text)) {
    kind_ = Kind::kEqual;
  } else if (text == "*" ||
             (language == PatternLanguage::kRegex && (text == "." || text == ".*"))) {
    kind_ = Kind::kEverything;
  } else if (language == PatternLanguage::kGlob) {
    kind_ = Kind::kGlob;
  } else if (!is_operator_name(text)) {
    compile_regex();
  }
}

void Pattern::compile_regex() {
  // The commonest forms, ^std:: and solve.*, need no regular expression.
  std::string_view core = text_;
  const bool anchored = core.starts_with('^');
  if (anchored) core.remove_prefix(1);
  if (core.ends_with(".*")) core.remove_suffix(2);
  if (!anchored && core.starts_with(".*")) core.remove_prefix(2);
  if (is_literal(core)) {
    kind_ = anchored ? Kind::kPrefix : Kind::kSubstring;
    text_ = std::string(core);
    return;
  }
  regex_ = std::make_unique<Regex>(text_);
  if (const std::string error = regex_->error(); !error.empty()) {
    log::warn("'" + text_ + "' is not a regular expression (" + error +
              "), so it is taken as a plain name; " +
              (text_.starts_with('*') ? "write .* for *, or add --match=glob"
                                      : "put a backslash before special characters"));
    return;
  }
  kind_ = Kind::kRegex;
}

Pattern::Pattern(Pattern&&) noexcept = default;
Pattern::~Pattern() = default;

bool Pattern::matches(DisplayedName& name) const {
  switch (kind_) {
    case Kind::kEverything:
      return true;
    case Kind::kEqual:
      return name.get() == text_;
    case Kind::kPrefix:
      return name.get().starts_with(text_);
    case Kind::kSubstring:
      return name.get().find(text_) != std::string::npos;
    // A name pasted from a report selects itself, although f(int) or operator[] as a pattern does
    // not.
    case Kind::kGlob:
      return name.get() == text_ || ::fnmatch(text_.c_str(), name.get().c_str(), 0) == 0;
    case Kind::kRegex:
      return name.get() == text_ || regex_->matches(name.get());
  }
  return false;
}

}  // namespace mixtrace::filter
