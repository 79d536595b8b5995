#include <algorithm>
#include <cctype>
#include <charconv>

#include "symbols/demangle_styles.h"
#include "symbols/iberty.h"

namespace mixtrace::symbols {
namespace {

constexpr std::size_t kHashSize = sizeof "17h0123456789abcdefE" - 1;

// LLVM appends .llvm.NUMBER to a local symbol that it makes visible to other units.
std::string_view without_suffix(std::string_view symbol) {
  const std::size_t end = symbol.rfind("E.");
  return symbol.ends_with('E') || end == std::string_view::npos ? symbol
                                                                : symbol.substr(0, end + 1);
}

// libiberty counts through the lifetimes that `for<...>` declares, even where it prints none.
bool declares_too_many_lifetimes(std::string_view symbol) {
  for (std::size_t at = 0; (at = symbol.find('G', at + 1)) != std::string_view::npos;) {
    if (symbol[at - 1] != 'F' && symbol[at - 1] != 'D') continue;
    std::size_t end = at + 1;
    while (end < symbol.size() && std::isalnum(static_cast<unsigned char>(symbol[end])) != 0) end++;
    if (end - at > 3 && symbol.substr(end).starts_with('_')) return true;
    at = end - 1;
  }
  return false;
}

std::optional<std::string> print_with_libiberty(std::string_view symbol, int options) {
  if (symbol.starts_with("_R") && declares_too_many_lifetimes(symbol)) return std::nullopt;
  const std::string terminated(symbol);
  return NameCollector::collect([&](demangle_callbackref append, void* name) {
    return rust_demangle_callback(terminated.c_str(), options, append, name);
  });
}

// The character that $CODE$ stands for, or 0.
char unescape(std::string_view code) {
  constexpr std::pair<std::string_view, char> kEscapes[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'},
                                                            {"LT", '<'}, {"GT", '>'}, {"LP", '('},
                                                            {"RP", ')'}, {"C", ','}};
  for (const auto& [name, letter] : kEscapes) {
    if (code == name) return letter;
  }
  unsigned value = 0;
  if (code.size() == 3 && code[0] == 'u') std::from_chars(&code[1], &code[1] + 2, value, 16);
  return value >= 0x20 && value < 0x7f ? static_cast<char>(value) : '\0';
}

// Leaves out the trait of `<Type as Trait>`.
void append_legacy_part(std::string& name, std::string_view part) {
  constexpr std::string_view kAs = "$u20$as$u20$";
  int hidden_depth = 0;
  while (!part.empty()) {
    std::string_view text = part.substr(0, 1);
    std::size_t length = 1;
    char letter = '\0';
    if (hidden_depth == 0 && part.starts_with(kAs)) {
      hidden_depth = 1;
      length = kAs.size();
    } else if (part.starts_with("..")) {
      text = "::";
      length = 2;
    } else if (const std::size_t end = part.substr(0, 5).find('$', 1);
               part[0] == '$' && end != std::string_view::npos &&
               (letter = unescape(part.substr(1, end - 1))) != '\0') {
      text = {&letter, 1};
      length = end + 1;
    }
    if (hidden_depth > 0)
      hidden_depth += static_cast<int>(letter == '<') - static_cast<int>(letter == '>');
    if (hidden_depth == 0) name += text;
    part.remove_prefix(length);
  }
}

std::optional<std::string> simple_legacy_name(std::string_view symbol) {
  std::string_view parts = without_suffix(symbol).substr(3);
  parts.remove_suffix(kHashSize);
  std::string name;
  while (!parts.empty()) {
    std::size_t length = 0;
    parts.remove_prefix(std::from_chars(parts.data(), parts.data() + parts.size(), length).ptr -
                        parts.data());
    if (length == 0 || length > parts.size()) return std::nullopt;
    if (!name.empty()) name += "::";
    append_legacy_part(name, parts.substr(0, length));
    parts.remove_prefix(length);
  }
  return name;
}

// f::<A, B> becomes f<A,B>.
std::string tighten_generics(std::string_view name) {
  std::string tight;
  for (; !name.empty(); name.remove_prefix(1)) {
    if (name.starts_with("::<")) name.remove_prefix(2);
    tight += name[0];
    if (name.starts_with(", ")) name.remove_prefix(1);
  }
  return tight;
}

}  // namespace

bool is_rust_symbol(std::string_view symbol) {
  if (symbol.starts_with("_R")) return true;
  if (!symbol.starts_with("_ZN") || symbol.find("17h") == std::string_view::npos) return false;
  symbol = without_suffix(symbol);
  if (symbol.size() <= 3 + kHashSize) return false;
  const std::string_view hash = symbol.substr(symbol.size() - kHashSize);
  return hash.starts_with("17h") && hash.ends_with('E') &&
         hash.find_first_not_of("0123456789abcdef", 3) == kHashSize - 1;
}

std::optional<std::string> simple_rust_name(std::string_view symbol) {
  if (symbol.starts_with("_ZN")) return simple_legacy_name(symbol);
  const std::optional<std::string> name = print_with_libiberty(symbol, DMGL_NO_OPTS);
  return name ? std::optional(tighten_generics(*name)) : std::nullopt;
}

// With the hashes, which tell apart instances of one generic function.
std::optional<std::string> full_rust_name(std::string_view symbol) {
  std::optional<std::string> name = print_with_libiberty(symbol, DMGL_VERBOSE);
  return name ? name : simple_rust_name(symbol);
}

}  // namespace mixtrace::symbols
