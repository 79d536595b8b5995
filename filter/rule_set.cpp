#include "filter/rule_set.h"

#include <deque>

#include "filter/matcher.h"
#include "utils/error.h"

namespace mixtrace::filter {

struct PatchSet::Impl {
  struct Entry {
    Entry(bool is_patch, const char* option, const Item& item, const Config& config)
        : patches(is_patch), matcher(option, item, Matcher::DefaultScope::kExecutable, config) {}
    bool patches;  // -P, not -U.
    Matcher matcher;
  };

  symbols::DemangleStyle style;
  std::deque<Entry> entries;  // A Matcher cannot move.
};

PatchSet::PatchSet(const Config& config) : impl_(new Impl{.style = config.demangle}) {
  for (const PatchOption& patch : config.patches) {
    const bool patches = patch.kind == PatchOption::kPatch;
    const char* option = patches ? "-P" : "-U";
    for (const Item& item : parse_items(option, patch.value)) {
      if (!item.actions.empty()) {
        throw Error("cannot use " + std::string(option) + " '" + item.text + "'",
                    "only a module may follow the @", "give '" + item.actions[0] + "' to -T");
      }
      // -P. is how one asks for every function, whatever --match says of the other patterns.
      const Config as_regex{.demangle = config.demangle};
      impl_->entries.emplace_back(patches, option, item, item.pattern == "." ? as_regex : config);
    }
  }
}

PatchSet::~PatchSet() = default;

bool PatchSet::covers(const ModuleRef& module) const {
  bool covered = false;
  for (const Impl::Entry& entry : impl_->entries) {
    // Every item is asked, so that each learns that its module exists.
    if (entry.matcher.covers(module) && entry.patches) covered = true;
  }
  return covered;
}

PatchChoice PatchSet::match(const ModuleRef& module, const FunctionRef& function) const {
  DisplayedName name(function.symbol, impl_->style);
  PatchChoice choice = PatchChoice::kUnmentioned;
  for (auto entry = impl_->entries.rbegin(); entry != impl_->entries.rend(); ++entry) {
    if (function.is_library_call && !entry->matcher.names_library_calls()) continue;
    const bool decided = choice != PatchChoice::kUnmentioned;
    // An overruled item is tried until it has matched once, so as not to be reported as a typo.
    if (decided && entry->matcher.has_matched()) continue;
    if (entry->matcher.matches(module, function, name) && !decided) {
      choice = entry->patches ? PatchChoice::kPatch : PatchChoice::kUnpatch;
    }
  }
  return choice;
}

std::vector<Unmatched> PatchSet::unmatched() const {
  std::vector<Unmatched> items;
  for (const Impl::Entry& entry : impl_->entries) {
    if (std::optional<Unmatched> item = entry.matcher.unmatched()) items.push_back(*item);
  }
  return items;
}

}  // namespace mixtrace::filter
