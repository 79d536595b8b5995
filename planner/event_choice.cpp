#include "planner/event_choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "planner/files/known_functions.h"
#include "planner/intercepts.h"
#include "planner/values/event_items.h"
#include "protocol/capture.h"
#include "symbols/demangle.h"
#include "symbols/sdt_probes.h"
#include "trace/text_fields.h"
#include "utils/error.h"
#include "utils/log.h"

namespace mixtrace::planner {
namespace {

using symbols::DemangleStyle;
using trace::take_prefix;
using trace::take_until;

// An SDT probe's trap is fatal unless the runtime has the last word on the action for SIGTRAP.
bool guards_signal_actions(const std::shared_ptr<LoadedModule>& module) {
  return std::any_of(
      module->intercepts.begin(), module->intercepts.end(),
      [](const InterceptSite& site) { return site.hook == protocol::Hook::kSigaction; });
}

void keep_from_pruning(LoadedModule& module, std::uint64_t address) {
  if (module.functions.empty()) return;
  const symbols::FunctionSymbol* function = module.file->table().containing(address);
  if (function == nullptr) return;
  Choice& choice = module.functions[function - module.file->functions().data()];
  choice.rule.flags |= protocol::FunctionRule::kValues;
  choice.hook = protocol::Hook::kGeneral;
}

}  // namespace

bool has_busy_sdt_probes(const LoadedModule& module) {
  const std::string_view soname = module.file->elf().soname();
  return is_c_library(soname) || soname.starts_with("libstdc++.") ||
         soname.starts_with("libgcc_s.");
}

EventChoice::SdtPattern::SdtPattern(std::string_view item, const filter::Config& filters)
    : text(item),
      provider(item.substr(0, item.find(':')), filters.language, DemangleStyle::kNone),
      name(item.substr(item.find(':') + 1), filters.language, DemangleStyle::kNone) {}

EventChoice::EventChoice(const ValueConfig& config, const filter::Config& filters) {
  for (std::string_view items : config.events) {
    while (!items.empty()) add_event(take_until(items, ';'), filters);
  }
  for (std::string_view items : config.watches) {
    while (!items.empty()) add_watch(take_until(items, ';'));
  }
}

void EventChoice::add_event(std::string_view item, const filter::Config& filters) {
  if (item.empty() || is_tracepoint_item(item) || is_scheduler_item(item, filters.language)) return;
  if (const std::size_t colon = item.find(':'); colon == 0 || colon >= item.size() - 1) {
    log::warn(
        fmt::format("-E {} names no event; write PROVIDER:NAME, as --list-event shows", item));
  } else {
    sdt_patterns_.emplace_back(item.substr(0, item.find('@')), filters);
  }
}

void EventChoice::add_watch(std::string_view item) {
  if (item == "cpu") {
    watches_cpu_ = true;
  } else if (std::string_view name = item; take_prefix(name, "var:") && !name.empty()) {
    if (variables_.size() == protocol::kMostWatchedVariables) {
      throw Error("cannot use -W " + std::string(item),
                  fmt::format("at most {} variables can be watched", variables_.size()));
    }
    const auto same = [&](const Variable& other) { return other.name == name; };
    if (std::none_of(variables_.begin(), variables_.end(), same)) {
      variables_.emplace_back().name = name;
    }
  } else if (!item.empty()) {
    throw Error("cannot use -W " + std::string(item), "there is no such watch point",
                "write cpu or var:NAME");
  }
}

void EventChoice::choose(LoadedModule& module, const ModuleList& all) const {
  if (module.ref.is_executable) bind_variables(module);
  if (!has_sdt_probes() || std::none_of(all.begin(), all.end(), guards_signal_actions)) return;
  guard_signal_masks(module);
  choose_traps(module);
}

void EventChoice::choose_traps(LoadedModule& module) const {
  for (const symbols::SdtProbe& probe : symbols::read_sdt_probes(module.file->elf())) {
    filter::DisplayedName provider(probe.provider, DemangleStyle::kNone);
    filter::DisplayedName name(probe.name, DemangleStyle::kNone);
    bool is_wanted = false;
    for (const SdtPattern& pattern : sdt_patterns_) {
      if ((has_busy_sdt_probes(module) && !pattern.provider.is_exact()) ||
          !pattern.provider.matches(provider) || !pattern.name.matches(name)) {
        continue;
      }
      pattern.matched.raise();
      is_wanted = true;
    }
    if (!is_wanted) continue;
    module.traps.push_back({.name = fmt::format("{}:{}", probe.provider, probe.name),
                            .address = probe.address,
                            .semaphore = probe.semaphore});
    keep_from_pruning(module, probe.address);
  }
}

void EventChoice::bind_variables(LoadedModule& module) const {
  if (variables_.empty()) return;
  for (const symbols::VariableSymbol& symbol : module.file->table().variables()) {
    const std::string name = symbols::demangle(symbol.name, DemangleStyle::kSimple);
    for (std::uint32_t index = 0; index < variables_.size(); index++) {
      const Variable& variable = variables_[index];
      if (variable.name != name && variable.name != symbol.name) continue;
      if (symbol.size > sizeof(std::uint64_t)) {
        variable.too_large.raise();
        continue;
      }
      variable.found.raise();
      module.bindings.push_back({module.bias + symbol.address, protocol::watched_address(index)});
      module.bindings.push_back({symbol.size, protocol::watched_size(index)});
    }
  }
}

std::vector<std::string> EventChoice::unmatched() const {
  std::vector<std::string> warnings;
  for (const SdtPattern& pattern : sdt_patterns_) {
    if (pattern.matched.is_raised()) continue;
    warnings.push_back(fmt::format(
        "-E {} matched no SDT probe; see `mixtrace --list-event PROGRAM`", pattern.text));
  }
  for (const Variable& variable : variables_) {
    if (variable.found.is_raised()) continue;
    warnings.push_back(
        fmt::format("-W var:{} is not watched: {}", variable.name,
                    variable.too_large.is_raised()
                        ? "it is larger than 8 bytes"
                        : "the executable has no such global; check it with `nm -C`"));
  }
  return warnings;
}

}  // namespace mixtrace::planner
