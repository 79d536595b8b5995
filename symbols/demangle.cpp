#include "symbols/demangle.h"

#include <algorithm>

#include "symbols/demangle_styles.h"
#include "symbols/generated_symbols.h"
#include "symbols/stored_symbol.h"

namespace mixtrace::symbols {
namespace {

// A linker may fold hundreds of trivial functions.
constexpr std::size_t kMostNamesShown = 16;

std::optional<std::string> try_demangle(std::string_view symbol, bool full) {
  if (is_rust_symbol(symbol)) return full ? full_rust_name(symbol) : simple_rust_name(symbol);
  if (!symbol.starts_with("_Z")) return std::nullopt;
  if (full) {
    // Where libiberty gives up, a short name still says more than a mangled one.
    if (std::optional<std::string> name = full_cxx_name(symbol)) return name;
  }
  return simple_cxx_name(symbol);
}

// Of C++ and Rust.
std::optional<std::string> mangled_name(std::string_view symbol, DemangleStyle style) {
  if (style == DemangleStyle::kNone || !symbol.starts_with('_') || symbol.size() > kMaxNameSize ||
      symbol.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  // GCC names a file's static initialiser after the file's first symbol.
  const bool is_initialiser =
      symbol.starts_with("_GLOBAL__sub_I_") || symbol.starts_with("_GLOBAL__sub_D_");
  const std::string_view prefix =
      symbol.substr(0, is_initialiser ? sizeof "_GLOBAL__sub_I_" - 1 : 0);
  std::optional<std::string> name =
      try_demangle(symbol.substr(prefix.size()), style == DemangleStyle::kFull);
  if (!name || name->empty()) return std::nullopt;
  return std::move(name->insert(0, prefix));
}

// The full style tells clones apart.
SourceName function_name(std::string_view symbol, DemangleStyle style) {
  if (std::optional<std::string> name = mangled_name(symbol, style)) return {std::move(*name)};
  const std::string_view whole = without_clone_suffixes(symbol);
  if (std::optional<std::string> name = fortran_name(whole))
    return {.text = std::move(*name), .is_fortran = true};
  return {std::string(style == DemangleStyle::kSimple ? whole : symbol)};
}

SourceName source_name(std::string_view symbol, DemangleStyle style) {
  if (style == DemangleStyle::kNone)
    return {made_up_fortran_name(symbol).value_or(std::string(symbol))};
  const std::optional<Region> region = parse_region(symbol);
  if (!region || region->owner.empty()) return function_name(symbol, style);
  SourceName name = function_name(region->owner, style);
  name.owner_size = name.text.size();
  name.text += "::omp_region";
  if (!region->line.empty()) name.text.append(":").append(region->line);
  if (!region->number.empty()) name.text.append("#").append(region->number);
  return name;
}

}  // namespace

std::string stored_symbol(std::string_view symbol, std::span<const std::string> names) {
  std::string stored(symbol);
  for (const std::string& name : names) {
    if (stored.size() + name.size() < kMaxNameSize) stored.append("\t").append(name);
  }
  return stored;
}

bool is_ordinary_symbol(std::string_view stored) {
  return stored.find('.') == std::string_view::npos &&
         stored.find('\t') == std::string_view::npos &&
         (stored.starts_with("_Z") || !fortran_name(stored));
}

std::vector<SourceName> source_names(std::string_view stored, DemangleStyle style) {
  const std::string_view symbol = linker_symbol(stored);
  const auto count = std::ranges::count(stored, '\t');
  if (count == 0 || (count == 1 && style != DemangleStyle::kSimple &&
                     (style == DemangleStyle::kNone ||
                      stored.substr(symbol.size() + 1) == without_clone_suffixes(symbol, true)))) {
    return {source_name(symbol, style)};
  }
  std::vector<SourceName> names;
  for (std::string_view rest = stored.substr(symbol.size()); !rest.empty();) {
    const std::string_view next = linker_symbol(rest.substr(1));
    names.push_back(source_name(next, style));
    rest.remove_prefix(1 + next.size());
  }
  return names;
}

std::string demangle(std::string_view symbol, DemangleStyle style) {
  if (is_ordinary_symbol(symbol)) {
    std::optional<std::string> name = mangled_name(symbol, style);
    return name ? std::move(*name) : std::string(symbol);
  }
  const std::vector<SourceName> names = source_names(symbol, style);
  std::string text = names.front().text;
  for (std::size_t index = 1; index < std::min(names.size(), kMostNamesShown); index++) {
    text.append(" or ").append(names[index].text);
  }
  if (names.size() > kMostNamesShown)
    text += " or " + std::to_string(names.size() - kMostNamesShown) + " more";
  return text.empty() ? std::string(symbol) : text;
}

}  // namespace mixtrace::symbols
