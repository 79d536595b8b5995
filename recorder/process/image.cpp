#include "recorder/process/image.h"

#include <elf.h>
#include <sys/auxv.h>

#include <span>
#include <vector>

namespace mixtrace::recorder {
namespace {

// All processes have the same vDSO. Its section headers come last.
std::uint64_t vdso_size() {
  const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(::getauxval(AT_SYSINFO_EHDR));
  return header != nullptr ? header->e_shoff : 0;
}

}  // namespace

const planner::LoadedModule* Image::module_holding(std::uint64_t address) const {
  for (const std::shared_ptr<planner::LoadedModule>& module : modules) {
    if (module->contains(address)) return module.get();
  }
  return nullptr;
}

void Image::set_modules(planner::ModuleList next, std::size_t settled, trace::Nanos now) {
  const std::lock_guard lock(*mutex);
  modules.swap(next);
  std::vector<PlacedModule> placed;
  for (const std::shared_ptr<planner::LoadedModule>& module : std::span(modules).subspan(settled)) {
    if (planner::ModuleFile* const file = module->file) {
      placed.push_back(
          {file, module->bias + file->begin(), module->bias + file->end(), module->bias});
    } else if (module->is_vdso) {
      placed.push_back({.begin = module->bias, .end = module->bias + vdso_size()});
    } else if (module->dynamic_address >= runtime_begin && module->dynamic_address < runtime_end) {
      placed.push_back({.begin = runtime_begin, .end = runtime_end});
    }
  }
  if (settled > 0) return history.add(placed, now);
  history.update(placed, now);
}

void Image::forget_modules() {
  const std::lock_guard lock(*mutex);
  modules = {std::make_shared<planner::LoadedModule>()};  // Not empty: whatever comes now is late.
  history = {};
}

Image Image::copy() const {
  const std::lock_guard lock(*mutex);
  return *this;
}

ModuleLayout Image::layout_at(trace::Nanos time) const {
  const std::lock_guard lock(*mutex);
  return history.at(time);
}

}  // namespace mixtrace::recorder
