#include "recorder/process/module_history.h"

#include <algorithm>

namespace mixtrace::recorder {
namespace {

// Seconds' worth for a program that does nothing but open and close libraries.
constexpr std::size_t kMostUnloaded = 16384;

}  // namespace

const PlacedModule* ModuleLayout::holding(std::uint64_t address) const {
  for (const PlacedModule& module : modules) {
    if (address >= module.begin && address < module.end) return &module;
  }
  return nullptr;
}

void ModuleHistory::update(const std::vector<PlacedModule>& modules, trace::Nanos now) {
  const trace::Nanos since = loaded_.empty() ? 0 : now;  // The first were there from the start.
  std::vector<Stay> stays;
  stays.reserve(modules.size());
  // The loader keeps the order of those that stay, so each search ends at once.
  auto next = loaded_.begin();
  const auto unload_up_to = [&](auto end) {
    for (; next != end; ++next) unloaded_.push_back({next->module, next->since, now});
  };
  for (const PlacedModule& module : modules) {
    const auto known = std::ranges::find(next, loaded_.end(), module, &Stay::module);
    if (known == loaded_.end()) {
      stays.push_back({module, since});
    } else {
      unload_up_to(known);
      stays.push_back(*next++);
    }
  }
  unload_up_to(loaded_.end());
  loaded_ = std::move(stays);
  while (unloaded_.size() > kMostUnloaded) unloaded_.pop_front();
}

void ModuleHistory::add(const std::vector<PlacedModule>& modules, trace::Nanos now) {
  for (const PlacedModule& module : modules) loaded_.push_back({module, now});
}

ModuleLayout ModuleHistory::at(trace::Nanos time) const {
  ModuleLayout layout{.until = kForEver};
  const auto consider = [&](const Stay& stay) {
    if (stay.since <= time) layout.modules.push_back(stay.module);
    layout.until = std::min(layout.until, stay.since <= time ? stay.until : stay.since);
  };
  std::ranges::for_each(loaded_, consider);
  std::for_each(std::ranges::upper_bound(unloaded_, time, {}, &Stay::until), unloaded_.end(),
                consider);
  return layout;
}

}  // namespace mixtrace::recorder
