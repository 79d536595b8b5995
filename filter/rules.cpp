#include <algorithm>
#include <deque>

#include "filter/actions.h"
#include "filter/matcher.h"
#include "filter/rule_set.h"
#include "utils/error.h"

namespace mixtrace::filter {
namespace {

using protocol::FunctionRule;

struct Rule {
  Rule(RuleOption::Kind kind, const Item& item, Actions parsed, const Config& config)
      : matcher(option_name(kind), item, Matcher::DefaultScope::kAllModules, config),
        actions(std::move(parsed)),
        text(item.text),
        pattern(item.pattern),
        modules(item.modules) {}

  Matcher matcher;
  Actions actions;
  std::string text, pattern;
  std::vector<std::string> modules;
};

// One item of -L.
class Location {
 public:
  Location(const Item& item, const Config& config)
      : text_(item.text),
        pattern_(item.pattern, config.language, symbols::DemangleStyle::kNone),
        hides_(!item.actions.empty()) {
    if (!item.modules.empty() || item.actions.size() > 1 || (hides_ && item.actions[0] != "hide")) {
      throw Error("cannot use -L '" + text_ + "'", "only 'hide' may follow the @");
    }
    if (has_pattern_characters(item.pattern)) return;
    const std::size_t first = item.pattern.find_first_not_of('/');
    if (first == std::string::npos) return;
    part_ = item.pattern.substr(first, item.pattern.find_last_not_of('/') + 1 - first);
  }

  bool hides() const { return hides_; }
  bool has_matched() const { return matched_.is_raised(); }
  const std::string& text() const { return text_; }

  bool matches(std::string_view file) const {
    DisplayedName name(file, symbols::DemangleStyle::kNone);
    const bool found = part_.empty() ? pattern_.matches(name)
                                     : file.ends_with(part_) || file.find(part_ + '/') != file.npos;
    if (found) matched_.raise();
    return found;
  }

 private:
  std::string text_;
  Pattern pattern_;
  std::string part_;  // A plain name, of a file or a directory.
  bool hides_;
  mutable SharedFlag matched_;
};

}  // namespace

struct RuleSet::Impl {
  void add(const RuleOption& option, const Config& config) {
    for (const Item& item : parse_items(option_name(option.kind), option.value)) {
      if (option.kind == RuleOption::kLocation) {
        if (config.phase == Phase::kLiveReplay) continue;
        if (!locations.emplace_back(item, config).hides()) all_flags |= FunctionRule::kInLocation;
      } else if (Actions actions = parse_actions(option.kind, item, config.phase);
                 !actions.empty()) {
        all_flags |= actions.added.flags;
        if (actions.cleared_flags != 0) withdraw(item, actions);
        rules.emplace_back(option.kind, item, std::move(actions), config);
      }
    }
  }

  // So that uses() is false for what has been cleared under the very pattern that set it.
  void withdraw(const Item& item, const Actions& actions) {
    const std::uint32_t cleared = actions.cleared_flags & ~actions.added.flags;
    all_flags &= ~cleared | FunctionRule::kLocationFlags;
    for (Rule& rule : rules) {
      FunctionRule& added = rule.actions.added;
      if (rule.pattern == item.pattern && rule.modules == item.modules) added.flags &= ~cleared;
      all_flags |= added.flags;
    }
  }

  template <typename Visit>
  void for_each_match(const ModuleRef& module, const FunctionRef& function, Visit visit) const {
    DisplayedName name(function.symbol, style);
    for (const Rule& rule : rules) {
      if (rule.matcher.matches(module, function, name)) visit(rule);
    }
  }

  symbols::DemangleStyle style;
  protocol::FilterSettings limits;
  // Neither can move.
  std::deque<Rule> rules;
  std::deque<Location> locations;
  std::uint32_t all_flags = 0;
  SharedFlag has_selection, has_callers, has_locations;
};

RuleSet::RuleSet(const Config& config)
    : impl_(new Impl{.style = config.demangle,
                     .limits = {.max_depth = config.max_depth,
                                .min_size = config.min_size,
                                .min_duration = config.min_duration_ns}}) {
  for (const RuleOption& option : config.rules) {
    impl_->add(option, {.language = option.language.value_or(config.language),
                        .demangle = config.demangle,
                        .phase = config.phase});
  }
}

RuleSet::~RuleSet() = default;

bool RuleSet::empty() const { return impl_->rules.empty() && impl_->locations.empty(); }

bool RuleSet::uses(std::uint32_t flags) const { return (impl_->all_flags & flags) != 0; }

bool RuleSet::needs_source_files() const { return !impl_->locations.empty(); }

std::uint64_t RuleSet::least_min_duration() const {
  std::uint64_t least = impl_->limits.min_duration;
  for (const Rule& rule : impl_->rules) {
    const FunctionRule& added = rule.actions.added;
    if (added.has(FunctionRule::kTime)) least = std::min(least, added.min_duration);
  }
  return least;
}

FunctionRule RuleSet::match(const ModuleRef& module, const FunctionRef& function) const {
  FunctionRule result;
  bool selects = false;  // A later -N takes the function, but leaves the -F in force.
  impl_->for_each_match(module, function, [&](const Rule& rule) {
    rule.actions.apply_to(result);
    selects &= (rule.actions.cleared_flags & FunctionRule::kSelect) == 0;
    selects |= rule.actions.added.has(FunctionRule::kSelect);
  });
  if (selects) impl_->has_selection.raise();
  if (result.has(FunctionRule::kCaller)) impl_->has_callers.raise();

  for (const Location& location : impl_->locations) {
    if (function.file.empty() || !location.matches(function.file)) continue;
    result.flags &= ~FunctionRule::kLocationFlags;
    result.flags |= location.hides() ? FunctionRule::kInHiddenLocation : FunctionRule::kInLocation;
    if (!location.hides()) impl_->has_locations.raise();
  }
  if (impl_->limits.min_size > 0 || uses(FunctionRule::kSize)) {
    result.code_size = function.is_library_call ? kLibraryCallSize : function.size;
  }
  return result;
}

std::vector<ValueWord> RuleSet::value_words(const ModuleRef& module,
                                            const FunctionRef& function) const {
  std::vector<ValueWord> words;
  if (!uses(FunctionRule::kValues)) return words;
  impl_->for_each_match(module, function, [&](const Rule& rule) {
    std::erase_if(words, [&](const ValueWord& old) { return rule.actions.clears(old.word); });
    for (const std::string& word : rule.actions.value_words) {
      words.push_back({word, rule.matcher.is_exact(), rule.text});
    }
  });
  return words;
}

std::vector<ValueWord> RuleSet::all_value_words() const {
  std::vector<ValueWord> words;
  for (const Rule& rule : impl_->rules) {
    for (const std::string& word : rule.actions.value_words) {
      words.push_back({word, rule.matcher.is_exact(), rule.text});
    }
  }
  return words;
}

bool RuleSet::has_selection() const { return impl_->has_selection.is_raised(); }

protocol::FilterSettings RuleSet::settings() const {
  protocol::FilterSettings settings = impl_->limits;
  settings.has_selection = has_selection();
  settings.has_callers = impl_->has_callers.is_raised();
  settings.has_locations = impl_->has_locations.is_raised();
  return settings;
}

void RuleSet::note_loaded(const ModuleRef& module) const {
  for (const Rule& rule : impl_->rules) rule.matcher.covers(module);
}

std::vector<Unmatched> RuleSet::unmatched() const {
  std::vector<Unmatched> items;
  for (const Rule& rule : impl_->rules) {
    if (std::optional<Unmatched> item = rule.matcher.unmatched()) items.push_back(*item);
  }
  for (const Location& location : impl_->locations) {
    if (!location.has_matched()) items.push_back({.option = "-L", .item = location.text()});
  }
  return items;
}

}  // namespace mixtrace::filter
