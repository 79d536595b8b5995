#include "views/common/format.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "utils/text.h"

namespace mixtrace::views {
namespace {

constexpr std::string_view kReset = "\033[0m";
constexpr trace::Nanos kMicrosecond = 1'000;
constexpr trace::Nanos kMillisecond = 1'000'000;
constexpr trace::Nanos kSecond = 1'000'000'000;
constexpr trace::Nanos kMinute = 60 * kSecond;

char* put_number(char* to, std::uint64_t number, int base, std::size_t width) {
  std::array<char, 20> digits;
  const std::size_t size =
      std::to_chars(digits.begin(), digits.end(), number, base).ptr - digits.data();
  if (size < width) to = put_blanks(to, width - size);
  return put_text(to, {digits.data(), size});
}

using ThreeDigits = std::array<std::array<char, 3>, 1000>;

constexpr ThreeDigits three_digits(char padding) {
  ThreeDigits all{};
  const auto digit = [](int value) { return static_cast<char>('0' + value % 10); };
  for (int number = 0; number < 1000; number++) {
    all[number] = {number < 100 ? padding : digit(number / 100),
                   number < 10 ? padding : digit(number / 10), digit(number)};
  }
  return all;
}

constexpr ThreeDigits kWithZeros = three_digits('0'), kWithBlanks = three_digits(' ');

char* put_three_digits(char* to, std::uint32_t number, const ThreeDigits& all = kWithZeros) {
  return put_text(to, {all[number].data(), 3});
}

// "%3d.%03d "
inline char* put_thousandths(char* to, std::uint64_t thousandths) {
  const std::uint64_t whole = thousandths / 1000;
  to = whole < 1000 ? put_three_digits(to, whole, kWithBlanks) : put_decimal(to, whole);
  *to++ = '.';
  to = put_three_digits(to, thousandths % 1000);
  *to++ = ' ';
  return to;
}

}  // namespace

std::string coloured(std::string_view text, std::string_view colour, bool enabled) {
  if (!enabled || text.empty()) return std::string(text);
  return fmt::format("{}{}{}", colour, text, kReset);
}

char* put_decimal(char* to, std::uint64_t number, std::size_t width) {
  return put_number(to, number, 10, width);
}

char* put_hex(char* to, std::uint64_t number, std::size_t width) {
  return put_number(to, number, 16, width);
}

char* put_duration(char* to, trace::Nanos duration, bool colour) {
  if (duration == 0) return put_blanks(to, 10);
  if (duration < kMillisecond) return put_text(put_thousandths(to, duration), "us");
  const bool in_seconds = duration >= kSecond;
  to = put_thousandths(to, duration / (in_seconds ? kMillisecond : kMicrosecond));
  if (colour) to = put_text(to, duration >= kMinute ? kRed : in_seconds ? kYellow : kGreen);
  to = put_text(to, in_seconds ? " s" : "ms");
  return colour ? put_text(to, kReset) : to;
}

std::string duration_text(trace::Nanos duration, bool colour) {
  std::array<char, kLongestNumber> text;
  return {text.data(), put_duration(text.data(), duration, colour)};
}

std::string duration_words(trace::Nanos duration) {
  const auto in = [&](trace::Nanos unit, std::string_view name) {
    return fmt::format("{} {}", static_cast<double>(duration) / static_cast<double>(unit), name);
  };
  if (duration >= kSecond) return in(kSecond, "s");
  if (duration >= kMillisecond) return in(kMillisecond, "ms");
  if (duration >= kMicrosecond) return in(kMicrosecond, "us");
  return in(1, "ns");
}

char* put_timestamp(char* to, trace::Nanos time) {
  to = put_decimal(to, time / kSecond, 8);
  *to++ = '.';
  to = put_three_digits(to, time / kMillisecond % 1000);
  to = put_three_digits(to, time / kMicrosecond % 1000);
  return put_three_digits(to, time % 1000);
}

std::string timestamp_text(trace::Nanos time) {
  std::array<char, kLongestNumber> text;
  return {text.data(), put_timestamp(text.data(), time)};
}

std::string rank_suffix(std::int32_t rank) {
  return rank == trace::kNoRank ? "" : " (rank " + std::to_string(rank) + ")";
}

std::string source_location(const trace::Function& function) {
  if (function.file.empty()) return {};
  return fmt::format("{}:{}", printable(function.file), function.line);
}

}  // namespace mixtrace::views
