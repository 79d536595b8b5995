#include "symbols/demangle.h"

#include "symbols/demangle_styles.h"

namespace mixtrace::symbols {
namespace {

std::optional<std::string> try_demangle(std::string_view symbol, bool full) {
  if (is_rust_symbol(symbol)) return full ? full_rust_name(symbol) : simple_rust_name(symbol);
  if (!symbol.starts_with("_Z")) return std::nullopt;
  if (full) {
    // Where libiberty gives up, a short name still says more than a mangled one.
    if (std::optional<std::string> name = full_cxx_name(symbol)) return name;
  }
  return simple_cxx_name(symbol);
}

}  // namespace

std::string demangle(std::string_view symbol, DemangleStyle style) {
  if (style == DemangleStyle::kNone || !symbol.starts_with('_') || symbol.size() > kMaxNameSize ||
      symbol.find('\0') != std::string_view::npos) {
    return std::string(symbol);
  }
  // GCC names a file's static initialiser after the file's first symbol.
  const bool is_initialiser =
      symbol.starts_with("_GLOBAL__sub_I_") || symbol.starts_with("_GLOBAL__sub_D_");
  const std::string_view prefix =
      symbol.substr(0, is_initialiser ? sizeof "_GLOBAL__sub_I_" - 1 : 0);
  std::optional<std::string> name =
      try_demangle(symbol.substr(prefix.size()), style == DemangleStyle::kFull);
  if (!name || name->empty()) return std::string(symbol);
  return std::move(name->insert(0, prefix));
}

}  // namespace mixtrace::symbols
