#include "utils/typed_values.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <span>
#include "utils/scanning.h"

namespace mixtrace {
namespace {

constexpr std::uint64_t kLargestQuantity = std::numeric_limits<std::int64_t>::max();

struct Unit {
  std::uint64_t factor;
  std::vector<std::string_view> names;  // In lower case.
};

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::optional<std::uint64_t> to_integer(std::string_view digits, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return value;
}

std::uint64_t unit_factor(std::string_view name, std::span<const Unit> units,
                          const std::string& remedy) {
  std::vector<std::string_view> known;
  for (const Unit& unit : units) {
    if (std::find(unit.names.begin(), unit.names.end(), name) != unit.names.end()) {
      return unit.factor;
    }
    known.insert(known.end(), unit.names.begin(), unit.names.end());
  }
  const auto guess = nearest(name, known);
  throw BadValue{"'" + std::string(name) + "' is not a unit",
                 guess ? "did you mean '" + std::string(*guess) + "'?" : remedy};
}

// NUMBER[.DIGITS][UNIT], in integers throughout: 0.29s as a double falls short of 290 ms.
std::uint64_t parse_quantity(std::string_view typed, std::span<const Unit> units,
                             const std::string& remedy) {
  const std::string lower = lower_case(trimmed(typed));
  std::string_view text = lower;
  const bool hex = take_prefix(text, "0x");
  const std::string_view whole = take_all_of(text, hex ? "0123456789abcdef" : kDecimalDigits);
  const std::string_view fraction =
      !hex && take_prefix(text, ".") ? take_all_of(text, kDecimalDigits) : "";
  if ((whole.empty() && fraction.empty()) || text.find_first_of(".,0123456789") != text.npos) {
    throw BadValue{"it is not a number with a unit", remedy};
  }
  const std::uint64_t factor = text.empty() ? 1 : unit_factor(trimmed(text), units, remedy);

  std::uint64_t part = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    part = (part + (*digit - '0') * factor) / 10;
  }
  const auto count = whole.empty() ? 0 : to_integer(whole, hex ? 16 : 10);
  if (!count || *count > (kLargestQuantity - part) / factor) {
    throw BadValue{"it is too large", remedy};
  }
  return *count * factor + part;
}

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> cells((a.size() + 1) * (b.size() + 1));
  const auto at = [&](std::size_t i, std::size_t j) -> std::size_t& {
    return cells[i * (b.size() + 1) + j];
  };
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        at(i, j) = i + j;
        continue;
      }
      at(i, j) = std::min(
          {at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        at(i, j) = std::min(at(i, j), at(i - 2, j - 2) + 1);
      }
    }
  }
  return cells.back();
}

}  // namespace

std::uint64_t parse_number(std::string_view text, std::uint64_t min, std::uint64_t max) {
  const std::string lower = lower_case(trimmed(text));
  std::string_view digits = lower;
  take_prefix(digits, "+");
  const int base = take_prefix(digits, "0x") ? 16 : digits.starts_with('0') ? 8 : 10;
  const auto value = to_integer(digits, base);
  if (value && *value >= min && *value <= max) return *value;
  throw BadValue{value ? "it is out of range" : "it is not a number in range",
                 "give a whole number from " + std::to_string(min) + " to " + std::to_string(max)};
}

std::uint64_t parse_time(std::string_view text) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const Unit units[] = {
      {1'000'000, {"ms", "msec", "msecs"}},
      {1'000, {"us", "usec", "usecs", "\u00b5s", "\u03bcs"}},  // The micro sign, and Greek mu.
      {1, {"ns", "nsec", "nsecs"}},
      {kSecond, {"s", "sec", "secs", "second", "seconds"}},
      {60 * kSecond, {"m", "min", "mins", "minute", "minutes"}},
      {3600 * kSecond, {"h", "hr", "hour", "hours"}},
  };
  return parse_quantity(text, units, "give a time such as 1.5ms, in ns, us, ms, s, m or h");
}

std::uint64_t parse_size(std::string_view text) {
  const Unit units[] = {
      {1ULL << 20, {"m", "mb", "mib"}}, {1ULL << 10, {"k", "kb", "kib"}},
      {1ULL << 30, {"g", "gb", "gib"}}, {1ULL << 40, {"t", "tb", "tib"}},
      {1, {"b", "byte", "bytes"}},
  };
  return parse_quantity(text, units, "give a size such as 512K, in B, K, M, G or T");
}

std::optional<bool> parse_on_off(std::string_view text) {
  const std::string word = lower_case(text);
  for (const char* yes : {"yes", "true", "on", "y", "1", "always"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"no", "false", "off", "n", "0", "never"}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

std::size_t parse_name(std::string_view text, const std::vector<std::string_view>& names) {
  const auto found = std::find(names.begin(), names.end(), lower_case(text));
  if (found != names.end()) return found - names.begin();
  const auto guess = nearest(text, names);
  throw BadValue{"it must be " + either_of(names),
                 guess ? "did you mean '" + std::string(*guess) + "'?" : "",
                 {names.begin(), names.end()}};
}

std::optional<std::string_view> nearest(std::string_view typed,
                                        const std::vector<std::string_view>& names) {
  const std::string word = lower_case(typed);
  std::optional<std::string_view> best;
  std::size_t best_distance = word.size() / 3 + 2;
  for (const std::string_view name : names) {
    const std::size_t distance = edit_distance(word, lower_case(name));
    if (distance < best_distance && distance < std::max(word.size(), name.size())) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string either_of(const std::vector<std::string_view>& names, std::string_view prefix) {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text.append(prefix).append(names[i]);
  }
  return text;
}

}  // namespace mixtrace
