// The actions of one item, understood: what they do to the rule of a function that it matches.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "filter/config.h"
#include "filter/item.h"
#include "protocol/filter_machine.h"

namespace mixtrace::filter {

struct Actions {
  // These go first.
  std::uint32_t cleared_flags = 0;
  std::vector<std::string_view> cleared_words;  // The starts of value words. "" is all of them.

  protocol::FunctionRule added;
  std::vector<std::string> value_words;  // As typed.

  bool empty() const { return cleared_flags == 0 && cleared_words.empty() && added.flags == 0; }
  void apply_to(protocol::FunctionRule& rule) const;
  bool clears(std::string_view value_word) const;
};

// "-F" and so on.
const char* option_name(RuleOption::Kind kind);

// Checks every action, and keeps those that act in this phase. Throws Error.
Actions parse_actions(RuleOption::Kind kind, const Item& item, Phase phase);

}  // namespace mixtrace::filter
