// Pieces of the line-oriented files in both formats.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model.h"
#include "utils/scanning.h"

namespace mixtrace::trace {

constexpr Nanos kNanosPerSecond = 1'000'000'000;

using mixtrace::take_prefix, mixtrace::take_until;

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

// As uftrace shows it: on one line, with a backslash before each double quote.
std::string command_line_text(std::string_view command_line);

}  // namespace mixtrace::trace
