#include "recorder/setup/kernel_config.h"

#include <algorithm>

#include "filter/actions.h"
#include "filter/item.h"
#include "filter/matcher.h"

namespace mixtrace::recorder {

void take_kernel_rules(std::vector<filter::RuleOption>& rules, KernelConfig& kernel) {
  std::vector<filter::RuleOption> others;
  for (const filter::RuleOption& rule : rules) {
    for (const filter::Item& item : filter::parse_items(option_name(rule.kind), rule.value)) {
      const bool is_kernel =
          rule.kind != filter::RuleOption::kLocation && !item.modules.empty() &&
          std::all_of(item.modules.begin(), item.modules.end(), filter::is_kernel_word);
      (is_kernel ? kernel.rules : others).emplace_back(rule).value = item.text;
    }
  }
  if (!kernel.rules.empty()) rules = std::move(others);
}

}  // namespace mixtrace::recorder
