// The symbols of Fortran procedures that no other language could have.
#include <algorithm>

#include "symbols/demangle_styles.h"
#include "symbols/stored_symbol.h"

namespace mixtrace::symbols {
namespace {

constexpr std::string_view kMadeUp = "fortran:";

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }

bool is_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
           is_capital(letter) || letter == '_' || letter == '$';
  });
}

// __MODULE_MOD_NAME, or __MODULE.SUBMODULE_MOD_NAME.
std::optional<std::string> gfortran_name(std::string_view symbol) {
  constexpr std::string_view kDivider = "_MOD_";
  const std::size_t at = symbol.find(kDivider, 2);
  if (at == std::string_view::npos) return std::nullopt;
  std::string name;
  for (std::string_view modules = symbol.substr(2, at - 2); !modules.empty();) {
    const std::string_view module = modules.substr(0, modules.find('.'));
    if (!is_identifier(module) || std::ranges::any_of(module, is_capital)) return std::nullopt;
    name.append(module).append("::");
    modules.remove_prefix(std::min(module.size() + 1, modules.size()));
  }
  const std::string_view own = symbol.substr(at + kDivider.size());
  if (name.empty() || !is_identifier(own)) return std::nullopt;
  return name.append(own);
}

// A capital begins each name: M a module's, S a submodule's, F a host's and P the procedure's.
std::optional<std::string> flang_name(std::string_view symbol) {
  std::string name;
  char kind = '\0';
  for (const char letter : symbol.substr(2)) {
    if (!is_capital(letter)) {
      if (kind == '\0' || !is_identifier({&letter, 1})) return std::nullopt;
      name += letter;
    } else if (kind == 'P' || std::string_view("MSFP").find(letter) == std::string_view::npos) {
      return std::nullopt;
    } else {
      kind = letter;
      if (!name.empty()) name += "::";
    }
  }
  return kind == 'P' ? std::optional(name) : std::nullopt;
}

}  // namespace

std::string fortran_symbol(std::string_view name) { return std::string(kMadeUp).append(name); }

std::optional<std::string> made_up_fortran_name(std::string_view symbol) {
  if (!symbol.starts_with(kMadeUp)) return std::nullopt;
  return std::string(symbol.substr(kMadeUp.size()));
}

std::optional<std::string> fortran_name(std::string_view symbol) {
  if (symbol.starts_with("__")) return gfortran_name(symbol);
  if (symbol.starts_with("_Q")) return flang_name(symbol);
  return made_up_fortran_name(symbol);
}

}  // namespace mixtrace::symbols
