#include "filter/item.h"

#include <strings.h>

#include <algorithm>

#include "utils/error.h"
#include "utils/scanning.h"

namespace mixtrace::filter {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// The pieces that are not blank.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (const std::string_view piece = trimmed(text.substr(0, end)); !piece.empty())
      pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

// By the whole word, so that modules such as tracer.so and argon remain modules.
bool is_action(std::string_view word) {
  constexpr std::string_view kPlain[] = {
      "filter",    "notrace",   "caller",   "hide",      "trace",     "trace_on",
      "trace_off", "traceon",   "traceoff", "trace-on",  "trace-off", "finish",
      "recover",   "backtrace", "callsite", "auto-args", "clear",     "retval"};
  constexpr std::string_view kLeads[] = {
      "depth=", "time=", "size=", "color=", "read=", "clear=", "if:", "retval/", "retval%"};
  const auto leads = [&](std::string_view lead) {
    return word.size() >= lead.size() && ::strncasecmp(word.data(), lead.data(), lead.size()) == 0;
  };
  const auto is_whole = [&](std::string_view name) {
    return word.size() == name.size() && leads(name);
  };
  const auto is_numbered = [&](std::string_view name) {
    const std::string_view head = word.substr(0, word.find_first_of("/%"));
    return leads(name) && head.size() > name.size() &&
           head.find_first_not_of("0123456789", name.size()) == kNone;
  };
  return std::any_of(std::begin(kPlain), std::end(kPlain), is_whole) ||
         std::any_of(std::begin(kLeads), std::end(kLeads), leads) || is_numbered("arg") ||
         is_numbered("fparg");
}

Item parse_item(std::string_view option, std::string_view text) {
  const std::size_t at = text.find('@');
  Item item{.text = std::string(text), .pattern = std::string(trimmed(text.substr(0, at)))};
  const std::string what = "cannot use " + std::string(option) + " '" + item.text + "'";
  if (item.pattern.empty()) {
    throw Error(what, "there is no pattern before the @",
                "for every function, write '." + item.text + "'");
  }
  if (at == kNone) return item;
  for (const std::string_view word : split(text.substr(at + 1), ',')) {
    (is_action(word) ? item.actions : item.modules).emplace_back(word);
  }
  if (item.actions.empty() && item.modules.empty()) {
    throw Error(what, "nothing follows the @", "name a module, or write @* for all of them");
  }
  return item;
}

}  // namespace

std::vector<Item> parse_items(std::string_view option, std::string_view value) {
  std::vector<Item> items;
  for (const std::string_view text : split(value, ';')) items.push_back(parse_item(option, text));
  if (items.empty()) {
    throw Error("cannot use " + std::string(option), "its pattern is empty",
                "give a function's name, or '.' for every function");
  }
  return items;
}

}  // namespace mixtrace::filter
