// Takes text apart from the front. Each take_ function removes what it finds from `text`.
#pragma once

#include <string_view>

namespace mixtrace {

inline constexpr std::string_view kDecimalDigits = "0123456789";
inline constexpr std::string_view kWhiteSpace = " \t\r\n";

// What precedes the first `separator`, which goes too, or everything if there is none.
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

// The leading characters that are in `set`.
inline std::string_view take_all_of(std::string_view& text, std::string_view set) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(set));
  text.remove_prefix(taken.size());
  return taken;
}

inline std::string_view trimmed(std::string_view text) {
  take_all_of(text, kWhiteSpace);
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

}  // namespace mixtrace
