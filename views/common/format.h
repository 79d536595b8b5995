// The pieces of which all text layouts are made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "trace/model.h"

namespace mixtrace::views {

inline constexpr std::string_view kGray = "\033[90m";
inline constexpr std::string_view kGreen = "\033[32m";
inline constexpr std::string_view kYellow = "\033[33m";
inline constexpr std::string_view kBlue = "\033[94m";
inline constexpr std::string_view kMagenta = "\033[35m";
inline constexpr std::string_view kCyan = "\033[36m";
inline constexpr std::string_view kBold = "\033[1m";
inline constexpr std::string_view kRed = "\033[91m";

// The text as it is, unless `enabled`.
std::string coloured(std::string_view text, std::string_view colour, bool enabled);

// The put_ functions are for rows that come by the million. Each writes at `to`, at most
// kLongestNumber bytes where it takes no text, and returns the end.
inline constexpr std::size_t kLongestNumber = 32;

inline char* put_text(char* to, std::string_view text) {
  std::memcpy(to, text.data(), text.size());
  return to + text.size();
}

inline char* put_blanks(char* to, std::size_t count) {
  std::memset(to, ' ', count);
  return to + count;
}

// Right-aligned.
char* put_decimal(char* to, std::uint64_t number, std::size_t width = 0);
char* put_hex(char* to, std::uint64_t number, std::size_t width = 0);

// "  2.158 ms": truncated, blank for zero, and ten wide up to 999 seconds.
char* put_duration(char* to, trace::Nanos duration, bool colour);
std::string duration_text(trace::Nanos duration, bool colour);
// Without padding or needless zeros, for a sentence: "1 ms", "2.5 us".
std::string duration_words(trace::Nanos duration);

// "     398.724706074"
char* put_timestamp(char* to, trace::Nanos time);
std::string timestamp_text(trace::Nanos time);

// " (rank 3)", or nothing outside a job.
std::string rank_suffix(std::int32_t rank);

// "tree.c:7", or nothing.
std::string source_location(const trace::Function& function);

}  // namespace mixtrace::views
