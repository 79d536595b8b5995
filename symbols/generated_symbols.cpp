#include "symbols/generated_symbols.h"

#include <algorithm>
#include <initializer_list>

#include "symbols/mangling_cursor.h"

namespace mixtrace::symbols {
namespace {

using Words = std::initializer_list<std::string_view>;
constexpr std::string_view kLineMark = "._omp_line.";

std::string_view leading_digits(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

bool is_number(std::string_view text) { return !text.empty() && leading_digits(text) == text; }

bool is_one_of(std::string_view word, Words words) { return std::ranges::count(words, word) != 0; }

bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

// Takes the last of the words that dots divide. Empty if there is just one.
std::string_view take_last_word(std::string_view& text) {
  const std::size_t dot = text.rfind('.');
  if (dot == std::string_view::npos || dot == 0) return {};
  const std::string_view word = text.substr(dot + 1);
  text = text.substr(0, dot);
  return word;
}

std::string_view before_suffixes(std::string_view symbol) {
  return symbol.substr(0, symbol.find_first_of(".\t"));
}

// A constructor or destructor has up to three symbols, which differ in one digit: C1 and C2, or D0,
// D1 and D2.
bool are_variants(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  const std::size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  return at == a.size() ||
         (at > 0 && a.starts_with("_Z") && (a[at - 1] == 'C' || a[at - 1] == 'D') &&
          is_number(a.substr(at, 1)) && a.substr(at + 1) == b.substr(at + 1));
}

}  // namespace

std::string_view without_clone_suffixes(std::string_view symbol, bool is_native) {
  for (std::string_view rest = symbol;; symbol = rest) {
    const std::string_view last = take_last_word(rest);
    if (is_native && is_one_of(last, {"cold", "localalias"})) continue;
    if (!is_number(last)) return symbol;
    std::string_view shorter = rest;
    if (is_one_of(take_last_word(shorter),
                  {"part", "constprop", "isra", "cold", "lto_priv", "localalias", "clone",
                   "simdclone", "llvm", "specialized", "__uniq", "__part"})) {
      rest = shorter;
    } else if (!is_native) {
      return symbol;
    }
  }
}

bool is_split_part(std::string_view symbol) {
  const std::size_t dot = symbol.find('.');
  const std::size_t at =
      dot != std::string_view::npos ? symbol.find(".part.", dot) : std::string_view::npos;
  return at != std::string_view::npos &&
         !leading_digits(symbol.substr(at + sizeof ".part." - 1)).empty();
}

bool is_head_of(std::string_view caller, std::string_view part) {
  if (is_split_part(caller) || parse_region(caller).has_value() != parse_region(part).has_value())
    return false;
  const std::string_view head = before_suffixes(caller);
  return are_variants(target_of_thunk(head).value_or(std::string(head)), before_suffixes(part));
}

bool is_thunk(std::string_view symbol) {
  return symbol.starts_with("_ZT") && is_one_of(symbol.substr(3, 1), {"h", "v", "c"});
}

std::optional<std::string> target_of_thunk(std::string_view symbol) {
  if (!is_thunk(symbol)) return std::nullopt;
  ManglingCursor cursor(before_suffixes(symbol).substr(3), ManglingCursor::Dialect::kAbi);
  if (cursor.accept('c')) cursor.skip_call_offset();
  cursor.skip_call_offset();
  if (cursor.failed()) return std::nullopt;
  return "_Z" + std::string(cursor.rest());
}

std::optional<Region> parse_region(std::string_view symbol) {
  const std::size_t dot = symbol.find('.');
  if (dot == std::string_view::npos) return std::nullopt;
  for (const std::string_view mark :
       Words{kLineMark, "._omp_fn.", "._loopfn.", ".omp_outlined", ".omp_task_entry."}) {
    const std::size_t at = symbol.find(mark, dot);
    if (at == std::string_view::npos) continue;
    std::string_view rest = symbol.substr(at + mark.size());
    while (rest.starts_with('.')) rest.remove_prefix(1);
    Region region{.owner = symbol.substr(0, at)};
    (mark == kLineMark ? region.line : region.number) = leading_digits(rest);
    return region;
  }
  return std::nullopt;
}

std::string region_symbol(std::string_view owner, unsigned line, unsigned number) {
  return std::string(owner) + std::string(line != 0 ? kLineMark : "._omp_fn.") +
         std::to_string(line != 0 ? line : number);
}

bool is_region_body(std::string_view symbol) {
  const std::size_t at = symbol.rfind(".omp_outlined");
  return at != std::string_view::npos && symbol.find("_debug__", at) != std::string_view::npos;
}

std::string_view without_master_prefix(std::string_view symbol) {
  constexpr std::string_view kLead = "master.";
  if (!symbol.starts_with(kLead)) return symbol;
  const std::size_t end = kLead.size() + leading_digits(symbol.substr(kLead.size())).size();
  return end > kLead.size() && symbol.substr(end).starts_with('.') ? symbol.substr(end + 1)
                                                                   : symbol;
}

bool is_body(std::string_view symbol) {
  if (symbol.find('.') == std::string_view::npos) return false;
  return is_region_body(symbol) ||
         (without_master_prefix(symbol) != symbol && !parse_region(symbol));
}

bool is_openmp_helper(std::string_view symbol) {
  return symbol.find('.') != std::string_view::npos &&
         contains_any(symbol, {"._omp_cpyfn.", ".omp_task_privates_map.", ".omp_task_dup.",
                               ".omp_task_destructor.", ".omp.reduction.", ".omp.copyprivate."});
}

}  // namespace mixtrace::symbols
