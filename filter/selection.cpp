#include "filter/selection.h"

#include <algorithm>
#include <deque>

#include "filter/selector.h"
#include "utils/error.h"

namespace mixtrace::filter {
namespace {

// The items of a pair of opposite options, in command-line order. The last that matches decides.
class Contest {
 public:
  struct Entry {
    Entry(bool is_positive, const char* option, const Item& item, Selector::DefaultScope scope,
          const Config& config)
        : positive(is_positive), selector(option, item, scope, config) {}
    bool positive;  // -F or -P, not -N or -U.
    Selector selector;
  };

  Contest(const Config& config, Selector::DefaultScope scope)
      : style_(config.demangle), scope_(scope) {}

  void add(bool positive, const char* option, const std::string& value, const Config& config) {
    for (const Item& item : parse_items(option, value)) {
      if (!item.actions.empty()) {
        throw Error("cannot use " + std::string(option) + " '" + item.text + "'",
                    "the trigger action '" + item.actions[0] + "' is not supported yet",
                    "leave it out: only a module may follow the @");
      }
      entries_.emplace_back(positive, option, item, scope_, config);
    }
  }

  const std::deque<Entry>& entries() const { return entries_; }

  const Entry* winner(const ModuleRef& module, const FunctionRef& function) const {
    DisplayedName name(function.symbol, style_);
    const Entry* winner = nullptr;
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
      // An overruled item is tried until it has matched once, so as not to be reported as a typo.
      if (winner != nullptr && entry->selector.has_matched()) continue;
      if (entry->selector.matches(module, function, name) && winner == nullptr) winner = &*entry;
    }
    return winner;
  }

  std::vector<Unmatched> unmatched() const {
    std::vector<Unmatched> items;
    for (const Entry& entry : entries_) {
      if (std::optional<Unmatched> item = entry.selector.unmatched()) items.push_back(*item);
    }
    return items;
  }

 private:
  symbols::DemangleStyle style_;
  Selector::DefaultScope scope_;
  std::deque<Entry> entries_;  // A Selector cannot move.
};

}  // namespace

struct RuleSet::Impl {
  Contest contest;
};

RuleSet::RuleSet(const Config& config)
    : impl_(new Impl{Contest(config, Selector::DefaultScope::kAllModules)}) {
  for (const RuleOption& rule : config.rules) {
    const bool selects = rule.kind == RuleOption::kFilter;
    impl_->contest.add(selects, selects ? "-F" : "-N", rule.value, config);
  }
}

RuleSet::~RuleSet() = default;

bool RuleSet::empty() const { return impl_->contest.entries().empty(); }

protocol::FunctionRule RuleSet::match(const ModuleRef& module, const FunctionRef& function) const {
  const Contest::Entry* winner = impl_->contest.winner(module, function);
  if (winner == nullptr) return {};
  return {.flags = winner->positive ? protocol::FunctionRule::kSelect
                                    : protocol::FunctionRule::kExclude};
}

bool RuleSet::has_selection() const {
  const auto& entries = impl_->contest.entries();
  return std::any_of(entries.begin(), entries.end(), [](const Contest::Entry& entry) {
    return entry.positive && entry.selector.has_matched();
  });
}

std::vector<Unmatched> RuleSet::unmatched() const { return impl_->contest.unmatched(); }

struct PatchSet::Impl {
  Contest contest;
};

PatchSet::PatchSet(const Config& config)
    : impl_(new Impl{Contest(config, Selector::DefaultScope::kExecutable)}) {
  for (const PatchOption& patch : config.patches) {
    const bool patches = patch.kind == PatchOption::kPatch;
    impl_->contest.add(patches, patches ? "-P" : "-U", patch.value, config);
  }
}

PatchSet::~PatchSet() = default;

bool PatchSet::covers(const ModuleRef& module) const {
  bool covered = false;
  for (const Contest::Entry& entry : impl_->contest.entries()) {
    // Every item is asked, so that each learns that its module exists.
    if (entry.selector.covers(module) && entry.positive) covered = true;
  }
  return covered;
}

PatchChoice PatchSet::match(const ModuleRef& module, const FunctionRef& function) const {
  const Contest::Entry* winner = impl_->contest.winner(module, function);
  if (winner == nullptr) return PatchChoice::kUnmentioned;
  return winner->positive ? PatchChoice::kPatch : PatchChoice::kUnpatch;
}

std::vector<Unmatched> PatchSet::unmatched() const { return impl_->contest.unmatched(); }

}  // namespace mixtrace::filter
