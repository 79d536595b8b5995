// The grammar that the selecting options share:
//
//   VALUE = ITEM [";" ITEM]...
//   ITEM  = PATTERN ["@" WORD ["," WORD]...]
//
// A word is an action, such as depth=2, or else it names a module.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mixtrace::filter {

struct Item {
  std::string text;  // As typed.
  std::string pattern;
  std::vector<std::string> actions;
  std::vector<std::string> modules;
};

// `option` is for messages. Throws Error.
std::vector<Item> parse_items(std::string_view option, std::string_view value);

}  // namespace mixtrace::filter
