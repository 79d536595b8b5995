#include "filter/pattern.h"

#include <fnmatch.h>
#include <regex.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "symbols/lambda_names.h"
#include "symbols/stored_symbol.h"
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

using Alternative = DisplayedName::Alternative;

// ocean::advect::inner is also advect::inner and inner.
void add_alternatives(std::string_view name, bool is_fortran, bool is_owner,
                      std::vector<Alternative>& all) {
  for (;;) {
    all.push_back({std::string(name), Alternative::kName, is_owner});
    if (!is_fortran) return;
    all.push_back({std::string(name), Alternative::kFortran, is_owner});
    const std::size_t end = name.find("::");
    if (end == std::string_view::npos) return;
    name.remove_prefix(end + 2);
  }
}

}  // namespace

const std::vector<Alternative>& DisplayedName::alternatives() {
  if (alternatives_) return *alternatives_;
  std::vector<Alternative>& all = alternatives_.emplace();
  if (symbols::is_ordinary_symbol(symbol_)) return all;
  for (const symbols::SourceName& name : symbols::source_names(symbol_, style_)) {
    add_alternatives(name.text, name.is_fortran, false, all);
    if (name.owner_size != 0)
      add_alternatives(std::string_view(name.text).substr(0, name.owner_size), name.is_fortran,
                       true, all);
  }
  all.push_back({std::string(symbols::linker_symbol(symbol_)), Alternative::kExact});
  return all;
}

bool DisplayedName::is(const std::string& text, bool with_owner) {
  if (get() == text) return true;
  // A lambda's longer name is slow to make, and ends as the simple one does.
  if (text.find("$_") != std::string::npos && text.ends_with(get().substr(get().rfind(':') + 1))) {
    const std::optional<symbols::LambdaName> longer = symbols::lambda_name(symbol_);
    if (longer && longer->text == text) return true;
  }
  return std::ranges::any_of(alternatives(), [&](const Alternative& other) {
    if (other.is_owner && !with_owner) return false;
    return other.kind == Alternative::kFortran ? ::strcasecmp(other.text.c_str(), text.c_str()) == 0
                                               : other.text == text;
  });
}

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

bool Pattern::fits(const std::string& name) const {
  switch (kind_) {
    case Kind::kPrefix:
      return name.starts_with(text_);
    case Kind::kSubstring:
      return name.find(text_) != std::string::npos;
    case Kind::kGlob:
      return ::fnmatch(text_.c_str(), name.c_str(), 0) == 0;
    case Kind::kRegex:
      return regex_->matches(name);
    default:
      return false;
  }
}

bool Pattern::matches(DisplayedName& name, bool with_owner) const {
  if (kind_ == Kind::kEverything) return true;
  // A name pasted from a report selects itself, although f(int) or operator[] as a pattern does
  // not.
  if (kind_ != Kind::kPrefix && kind_ != Kind::kSubstring && name.is(text_, with_owner))
    return true;
  return fits(name.get()) || std::ranges::any_of(name.alternatives(), [&](const auto& other) {
           return other.kind == other.kName && (with_owner || !other.is_owner) && fits(other.text);
         });
}

}  // namespace mixtrace::filter
