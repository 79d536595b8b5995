#include "analysis/path_collector.h"

namespace mixtrace::analysis {

std::uint32_t PathCollector::add_callee(std::uint32_t caller, FunctionId function, bool shown) {
  const std::uint32_t parent = hot_[caller].stem;
  // The time of calls inside folded ones is in those already. They share a root, which no tree has.
  if (paths_[parent].function == kFolded)
    return find_or_add({.function = kFolded, .session = trace::SessionId{index_of(kFolded)}});
  const bool is_focus = shown && scope_.filters()[index_of(function)].focus;
  const bool is_folded =
      paths_.size() >= most_paths_ ||
      (only_ != nullptr && !only_->contains(extend_path(hashes_[parent], name_of(function).hash)));
  return find_or_add({.parent = parent,
                      .function = is_folded ? kFolded : function,
                      .session = paths_[parent].session,
                      .in_focus = is_focus || paths_[parent].in_focus});
}

std::uint32_t PathCollector::find_or_add(const CallPath& path) {
  const std::uint32_t key = path.parent == kNone ? index_of(path.session) : index_of(path.function);
  if (const std::uint32_t known = table_.find(path.parent, key); known != kNone) return known;
  std::uint32_t stem = kNone;
  PathHash hash{};
  if (path.parent != kNone && path.function != kFolded) {
    const Name& name = name_of(path.function);
    if (only_ != nullptr) hash = extend_path(hashes_[path.parent], name.hash);
    // A backtrace names the very functions through which the focus was reached.
    if (name.first != path.function && paths_[path.parent].in_focus == scope_.has_focus()) {
      stem = find_or_add({path.parent, name.first, path.session, path.in_focus});
    }
  }
  const std::uint32_t index = newest_ = paths_.size();
  table_.add(path.parent, key, index);
  paths_.push_back(path);
  if (hot_.size() == index) hot_.emplace_back();
  hot_[index] = {
      .parent = path.parent, .function = path.function, .stem = stem != kNone ? stem : index};
  if (only_ != nullptr) hashes_.push_back(hash);
  // Heavy paths are few enough, and the root of folded ones serves many open calls at once.
  if (only_ != nullptr || path.function == kFolded) keep(index);
  return index;
}

const PathCollector::Name& PathCollector::name_of(FunctionId function) {
  const auto [entry, is_new] = names_by_function_.try_emplace(function);
  if (is_new) {
    entry->second = {first_by_name_.try_emplace(names_.id_of(function), function).first->second,
                     names_.hash_of(function)};
  }
  return entry->second;
}

// Of a path without callees. Outside the focus, a path serves only to lead there.
bool PathCollector::is_unused(std::uint32_t path) const {
  return paths_[path].in_focus != scope_.has_focus() ||
         (hot_[path].calls == 0 && paths_[path].statistics.empty());
}

// When the call of the newest path leaves. Paths come after their parents, so it has no callees.
void PathCollector::keep_or_take_back() {
  if (!is_unused(newest_)) return keep(newest_);
  // Sparing it also spares its callers.
  if (const std::uint64_t price = (paths_.size() - kept_) * kPriceOfSparing; credit_ >= price) {
    credit_ -= price;
    return keep(newest_);
  }
  const std::uint32_t parent = paths_.back().parent;
  do {  // Its stem may have been made just before it.
    table_.remove(parent, index_of(paths_.back().function));
    paths_.pop_back();
    hot_[paths_.size()] = {};
    credit_++;
    newest_ = paths_.size() > kept_ ? paths_.size() - 1 : kNone;
  } while (newest_ != kNone && paths_.back().parent == parent && is_unused(newest_));
}

}  // namespace mixtrace::analysis
