#include "recorder/services/live_filters.h"

#include "planner/values/known_signature.h"

namespace mixtrace::recorder {

void LiveFilters::apply(const compat::FilterChange& change) {
  Registry::Locked state = registry_.lock();
  filter::Config next = filters_;
  next.max_depth = change.max_depth.value_or(next.max_depth);
  next.min_duration_ns = change.min_duration_ns.value_or(next.min_duration_ns);
  for (filter::RuleOption& rule : next.rules) rule.language = rule.language.value_or(next.language);
  next.language = change.language.value_or(next.language);
  next.rules.insert(next.rules.end(), change.rules.begin(), change.rules.end());
  state->planner.replace_rules(next);
  {
    const std::lock_guard lock(mutex_);
    filters_ = std::move(next);
    sample_rules_.reset();
  }

  std::uint32_t id = 0;
  for (const trace::Function& function : state->catalog.kept_functions()) {
    const bool is_library_call = function.kind == trace::FunctionKind::kLibraryCall;
    if (state->python.functions().contains(++id)) continue;
    protocol::FunctionRule rule = state->planner.rules().match(
        state->module_refs[function.module],
        {function.symbol, is_library_call, function.size, function.file});
    if (const Catalog::Place& place = state->catalog.place_of(id); place.file && !is_library_call)
      planner::follow_condition(rule, *place.file, place.address);
    registry_.control.set_rule(id, rule);
  }
  // By index, since this may add markers to the catalog.
  for (std::uint32_t next_id = 1; next_id <= id; next_id++) {
    const Catalog::Place place = state->catalog.place_of(next_id);
    const trace::Function function = state->catalog.kept_functions()[next_id - 1];
    if (place.file == nullptr) continue;
    state->values.prepare_function(*place.file, state->module_refs[function.module], next_id,
                                   function.symbol, place.is_library_call ? 0 : place.address);
  }
  state->python.publish_rules();
  protocol::ControlPage& page = registry_.control.page();
  state.publish_filters();
  if (change.tracing) page.tracing_order = (page.tracing_order | 1) + (*change.tracing ? 2 : 1);
}

std::shared_ptr<const filter::RuleSet> LiveFilters::rules_for_samples() {
  const std::lock_guard lock(mutex_);
  if (!sample_rules_) sample_rules_ = std::make_shared<filter::RuleSet>(filters_);
  return sample_rules_;
}

}  // namespace mixtrace::recorder
