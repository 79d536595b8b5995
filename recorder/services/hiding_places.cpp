#include "recorder/services/hiding_places.h"

#include "planner/hidden_calls.h"

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kMostHiddenCalls = 5;

}  // namespace

void HidingPlaces::add(const Registry::Locked& state, const planner::LoadedModule& module,
                       const std::vector<std::size_t>& functions) {
  if (functions.empty()) return;
  const std::lock_guard lock(mutex_);
  const symbols::DemangleStyle style = registry_.config.filters.demangle;
  planner::ModuleFile& file = *module.file;
  const auto warning_for = [&](std::size_t index,
                               std::uint32_t callee = 0) -> std::function<std::string()>& {
    const symbols::FunctionSymbol& symbol = file.functions()[index];
    return warnings_[{
        trace::FunctionId{state->catalog.name_function(
            file, symbol.address, static_cast<std::uint32_t>(symbol.size), file.name_of(symbol))},
        trace::FunctionId{callee}}];
  };
  any_ = true;
  if (state->planner.ticks().settings.takes_samples) {
    for (const std::size_t index : functions) {
      warning_for(index) = [&file, index, style, reason = module.functions[index].reason] {
        return planner::describe_hidden_call(file, index, reason, style);
      };
    }
    return;
  }
  for (const auto& entry : planner::find_callers(module, functions)) {
    warning_for(entry.first) = [&file, entry, style] {
      return planner::describe_long_stretch(file, entry.first, entry.second, style);
    };
    for (const std::size_t place : entry.second) {
      for (const std::uint32_t callee : planner::find_hooked_callees(module, place)) {
        warning_for(entry.first, callee) = [&file, caller = entry.first, place, style] {
          return planner::describe_missing_caller(file, caller, place, style);
        };
      }
    }
  }
}

bool HidingPlaces::may_hide_calls(trace::FunctionId function) {
  const std::lock_guard lock(mutex_);
  return warnings_.contains({function, {}});
}

void HidingPlaces::note_slow_call(trace::FunctionId function, trace::FunctionId callee) {
  const std::lock_guard lock(mutex_);
  if (const auto place = warnings_.extract({function, callee});
      place && hidden_calls_++ < kMostHiddenCalls)
    problems_.add(place.mapped()());
}

}  // namespace mixtrace::recorder
