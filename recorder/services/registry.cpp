#include "recorder/services/registry.h"

namespace mixtrace::recorder {

Registry::State::State(const Registry& registry, planner::Planner& the_planner,
                       planner::ModuleFiles& the_files)
    : planner(the_planner),
      files(the_files),
      catalog(registry.writer, registry.config.source_lines || planner.needs_source_files()),
      values(planner, catalog, registry.writer, registry.control),
      python(registry.config, planner, catalog, registry.writer, registry.control, values,
             hook_counts) {}

Registry::Registry(const Config& the_config, planner::Planner& planner, planner::ModuleFiles& files,
                   trace::Writer& the_writer, const Control& the_control)
    : config(the_config), writer(the_writer), control(the_control), state_(*this, planner, files) {
  if (config.agent) state_.catalog.keep_functions();
  control.page().tracing_order = config.starts_tracing ? 3 : 2;
  lock().publish_filters();
}

void Registry::Locked::publish_filters() const {
  registry_.control.page().filters.store(registry_.state_.planner.filter_settings());
}

trace::FunctionId Registry::add_pseudo_function(const char* module, trace::Function function) {
  const Locked state = lock();
  const auto [entry, is_new] = state->pseudo_modules.try_emplace(module);
  if (is_new) entry->second = writer.add_module({.path = module});
  function.module = entry->second;
  return trace::FunctionId{state->catalog.add_without_code(std::move(function))};
}

std::optional<PythonFunction> Registry::python_function(std::uint32_t id) {
  const Locked state = lock();
  const auto found = state->python.functions().find(id);
  return found != state->python.functions().end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace mixtrace::recorder
