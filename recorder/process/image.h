// The modules of one traced process, now and in the recent past.
//
// Planning can take seconds, and holds the Registry's lock. A process that forks must not wait for
// that, nor must the naming of samples. So an image has a lock of its own, held only for moments:
//
//   to change the modules      hold the Registry's lock; the methods take the image's too
//   to read `modules` in place hold the Registry's lock
//   from anywhere else         use copy() or layout_at()
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "planner/loaded_module.h"
#include "recorder/process/module_history.h"
#include "trace/model.h"

namespace mixtrace::recorder {

struct Image {
  // Null if there is none.
  const planner::LoadedModule* module_holding(std::uint64_t address) const;

  // The first `settled` modules are all that it had before, unless that is 0.
  void set_modules(planner::ModuleList next, std::size_t settled, trace::Nanos now);
  void forget_modules();

  Image copy() const;
  ModuleLayout layout_at(trace::Nanos time) const;

  trace::SessionId session{};
  std::uint64_t runtime_begin = 0, runtime_end = 0;
  planner::ModuleList modules;
  ModuleHistory history;
  std::shared_ptr<std::mutex> mutex = std::make_shared<std::mutex>();  // Copies share it.
};

}  // namespace mixtrace::recorder
