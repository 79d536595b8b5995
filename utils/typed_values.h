// The values of options, as people type them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mixtrace {

// What the functions below throw. The parser, which knows the option, makes an Error of it.
struct BadValue {
  std::string cause;
  std::string remedy;
  std::vector<std::string> choices;  // If the value must be one of some words.
};

// A C integer, with 0x or 0 for the base.
std::uint64_t parse_number(std::string_view text, std::uint64_t min, std::uint64_t max);

// Nanoseconds, from "1000us", "1.5MS" or "2h". A bare number is in nanoseconds.
std::uint64_t parse_time(std::string_view text);

// Bytes, from "4096", "0x1000", "10M", "1.5GB" or "512KiB", in powers of 1024.
std::uint64_t parse_size(std::string_view text);

// "yes", "off", "1" and their like.
std::optional<bool> parse_on_off(std::string_view text);

// The position of `text` among `names`, in any case.
std::size_t parse_name(std::string_view text, const std::vector<std::string_view>& names);

template <typename T>
T parse_choice(std::string_view text,
               std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::vector<std::string_view> names;
  for (const auto& choice : choices) names.push_back(choice.first);
  return choices.begin()[parse_name(text, names)].second;
}

// The name of which `typed` is most likely a misspelling, if any is close.
std::optional<std::string_view> nearest(std::string_view typed,
                                        const std::vector<std::string_view>& names);

// "a, b or c", with `prefix` before each.
std::string either_of(const std::vector<std::string_view>& names, std::string_view prefix = {});

}  // namespace mixtrace
