#include "planner/values/value_rules.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <optional>

#include "arch/calling_convention.h"
#include "filter/item.h"
#include "trace/events.h"
#include "trace/text_fields.h"
#include "utils/log.h"

namespace mixtrace::planner {
namespace {

using trace::ValueSpec;

constexpr unsigned kPointerSize = sizeof(void*);
constexpr std::size_t kMostRegisters = 4;

bool equals_in_any_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && ::strncasecmp(a.data(), b.data(), a.size()) == 0;
}

bool is_read_action(std::string_view word) {
  return equals_in_any_case(word.substr(0, 5), "read=");
}

// 0 if there is no such set.
std::uint16_t counter_bit(std::string_view action) {
  for (std::size_t set = 0; set < std::size(trace::kCounterSets); set++) {
    if (equals_in_any_case(action.substr(5), trace::kCounterSets[set].name)) return 1U << set;
  }
  return 0;
}

// Empty if the word is in order.
std::string problem_of(std::string_view word) {
  if (equals_in_any_case(word, "auto-args") || equals_in_any_case(word, "callsite")) return {};
  if (is_read_action(word)) {
    if (counter_bit(word) != 0) return {};
    return "read= takes proc/statm, page-fault, pmu-cycle, pmu-cache or pmu-branch";
  }
  std::string problem;
  const std::optional<ValueSpec> spec = trace::parse_spec(word, kPointerSize, &problem);
  if (!spec) return problem;
  if (spec->registers.size() > kMostRegisters) return "a struct is in at most four registers";
  for (const std::string& name : spec->registers) {
    const std::optional<std::uint8_t> number = register_named(name);
    if (spec->role == ValueSpec::Role::kResult || (number && passes_arguments(*number))) continue;
    return fmt::format("unknown register {}; use {}", name, argument_register_names());
  }
  return {};
}

bool check(std::string_view option, std::string_view item, std::string_view word) {
  const std::string problem = problem_of(word);
  if (!problem.empty()) {
    log::plain(fmt::format("Usage: ignoring {} '{}', because {} is invalid: {}", option, item, word,
                           problem));
  }
  return problem.empty();
}

void append(std::string& list, char separator, std::string_view text) {
  if (!list.empty()) list += separator;
  list += text;
}

}  // namespace

ValueRules::Item::Item(const std::string& option, const filter::Item& item,
                       const filter::Config& config)
    : matcher(option, item, filter::Matcher::DefaultScope::kAllModules, config),
      is_result(option == "-R") {}

ValueRules::ValueRules(const ValueConfig& config, const filter::Config& filters,
                       const filter::RuleSet& triggers)
    : style_(filters.demangle), automatic_(config.automatic) {
  add_triggers(triggers);
  for (const std::string& value : config.arguments) add_items("-A", value, filters);
  for (const std::string& value : config.results) add_items("-R", value, filters);
}

void ValueRules::add_triggers(const filter::RuleSet& triggers) {
  const std::vector<filter::ValueWord> words = triggers.all_value_words();
  has_triggers_ = !words.empty();
  for (auto next = words.begin(); next != words.end();) {
    const std::string& item = next->item;
    const std::string pattern = item.substr(0, item.find('@'));
    std::string arguments, results;
    bool is_valid = true, is_automatic = false;
    for (; next != words.end() && next->item == item; ++next) {
      const std::string& word = next->word;
      is_valid = is_valid && check("-T", item, word);
      is_automatic |= equals_in_any_case(word, "auto-args");
      if (trace::is_spec(word)) append(word.starts_with("retval") ? results : arguments, ',', word);
    }
    if (!is_valid) {
      invalid_triggers_.push_back(item);
      continue;
    }
    for (const auto& [list, specs] :
         {std::pair(&argument_items_, arguments), std::pair(&result_items_, results)}) {
      if (!specs.empty()) append(*list, ';', fmt::format("{}@{}", pattern, specs));
      if (is_automatic) append(*list, ';', pattern);
    }
  }
}

void ValueRules::add_items(const std::string& option, const std::string& value,
                           const filter::Config& config) {
  for (filter::Item& item : filter::parse_items(option, value)) {
    // Other actions are ignored here, as are the specs that belong to the other option.
    std::erase_if(item.actions, [](const std::string& word) {
      return ::strncasecmp(word.c_str(), "arg", 3) != 0 &&
             ::strncasecmp(word.c_str(), "fparg", 5) != 0 &&
             ::strncasecmp(word.c_str(), "retval", 6) != 0;
    });
    const auto is_valid = [&](const std::string& word) { return check(option, item.text, word); };
    if (!std::all_of(item.actions.begin(), item.actions.end(), is_valid)) continue;
    Item& added = items_.emplace_back(option, item, config);
    added.wants_signature = item.actions.empty();
    for (const std::string& word : item.actions) {
      for (ValueSpec& spec : trace::parse_specs(word, added.is_result, kPointerSize)) {
        added.specs.push_back(std::move(spec));
      }
    }
    append(added.is_result ? result_items_ : argument_items_, ';', item.text);
  }
}

ValueWish ValueRules::match(const filter::RuleSet& triggers, const filter::ModuleRef& module,
                            const filter::FunctionRef& function,
                            const std::function<Specs()>& known) const {
  ValueWish wish;
  Specs& specs = wish.specs;
  std::optional<Specs> found;
  const auto signature = [&]() -> const Specs& { return found ? *found : found.emplace(known()); };

  for (const auto& [word, exact, item] : triggers.value_words(module, function)) {
    if (std::count(invalid_triggers_.begin(), invalid_triggers_.end(), item) != 0) continue;
    if (equals_in_any_case(word, "auto-args")) {
      merge_specs(specs.arguments, signature().arguments, exact);
      merge_specs(specs.result, signature().result, exact);
    } else if (is_read_action(word)) {
      wish.counters |= counter_bit(word);
    } else if (equals_in_any_case(word, "callsite")) {
      wish.call_site = true;
    } else {
      merge_specs(specs.arguments, trace::parse_specs(word, false, kPointerSize), exact);
      merge_specs(specs.result, trace::parse_specs(word, true, kPointerSize), exact);
    }
  }
  filter::DisplayedName name(function.symbol, style_);
  for (const Item& item : items_) {
    if (!item.matcher.matches(module, function, name)) continue;
    const trace::SpecList& more = !item.wants_signature ? item.specs
                                  : item.is_result      ? signature().result
                                                        : signature().arguments;
    merge_specs(item.is_result ? specs.result : specs.arguments, more, item.matcher.is_exact());
  }
  if (automatic_ && specs.arguments.empty()) specs.arguments = signature().arguments;
  if (automatic_ && specs.result.empty()) specs.result = signature().result;
  return wish;
}

void ValueRules::note_loaded(const filter::ModuleRef& module) const {
  for (const Item& item : items_) item.matcher.covers(module);
}

std::vector<filter::Unmatched> ValueRules::unmatched() const {
  std::vector<filter::Unmatched> all;
  for (const Item& item : items_) {
    if (auto unmatched = item.matcher.unmatched()) all.push_back(std::move(*unmatched));
  }
  return all;
}

}  // namespace mixtrace::planner
