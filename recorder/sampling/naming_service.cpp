// The part of the ModuleService that answers for samples.
#include <elf.h>
#include <sys/auxv.h>

#include "recorder/services/plan_service.h"

namespace mixtrace::recorder {
namespace {

// All processes have the same vDSO. Its section headers come last.
std::uint64_t vdso_size() {
  const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(::getauxval(AT_SYSINFO_EHDR));
  return header != nullptr ? header->e_shoff : 0;
}

}  // namespace

void ModuleService::note_layout(Image& image, std::size_t settled, trace::Nanos now) {
  std::vector<PlacedModule> placed;
  for (const std::shared_ptr<planner::LoadedModule>& module :
       std::span(image.modules).subspan(settled)) {
    if (planner::ModuleFile* const file = module->file) {
      placed.push_back(
          {file, module->bias + file->begin(), module->bias + file->end(), module->bias});
    } else if (module->is_vdso) {
      placed.push_back({.begin = module->bias, .end = module->bias + vdso_size()});
    } else if (module->dynamic_address >= image.runtime_begin &&
               module->dynamic_address < image.runtime_end) {
      placed.push_back({.begin = image.runtime_begin, .end = image.runtime_end});
    }
  }
  if (settled > 0) return image.history.add(placed, now);
  image.history.update(placed, now);
}

ModuleLayout ModuleService::layout_at(const Image& image, trace::Nanos time) {
  const std::lock_guard lock(images_mutex_);
  return image.history.at(time);
}

ModuleService::Role ModuleService::role_of(const planner::ModuleFile& file) {
  const std::lock_guard lock(mutex_);
  return roles_[&file];
}

std::optional<PythonFunction> ModuleService::python_function(std::uint32_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = python_.functions().find(id);
  return found != python_.functions().end() ? std::optional(found->second) : std::nullopt;
}

std::shared_ptr<const filter::RuleSet> ModuleService::rules_for_samples() {
  const std::lock_guard lock(mutex_);
  if (!sample_rules_) sample_rules_ = std::make_shared<filter::RuleSet>(filters_);
  return sample_rules_;
}

}  // namespace mixtrace::recorder
