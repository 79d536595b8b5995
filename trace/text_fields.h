// Pieces of the line-oriented files in both formats.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model.h"

namespace mixtrace::trace {

constexpr Nanos kNanosPerSecond = 1'000'000'000;

// Removes and returns what precedes the first `separator`, or everything if there is none.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(part.size() < text.size() ? part.size() + 1 : part.size());
  return part;
}

inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Nothing unless all of `text` is a number that fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

// "399.306324632".
std::string seconds_text(Nanos time);

}  // namespace mixtrace::trace
