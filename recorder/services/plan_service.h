// Serves kModules: the runtime lists the modules that its process has loaded, and gets a plan for
// each new one. Thread-safe.
//
//   runtime                          recorder
//   the list of modules       --->   opens the files, chooses hooks, gives functions their ids
//                             <---   for each module, a PlanHeader: how large an arena it needs
//   the address of the arena  --->   writes the stubs and patches for that address
//                             <---   the PlanBody and its arrays
//   how many it left out      --->   notes a problem, unless that is 0
//                             <---   an empty PlanHeader, after the last module
//
// The arena is memory near the module's code, which holds the stubs that the patches jump to.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "protocol/messages.h"
#include "recorder/process/image.h"
#include "recorder/services/plan_review.h"
#include "recorder/services/problem_log.h"
#include "recorder/services/registry.h"
#include "recorder/system/connection.h"

namespace mixtrace::recorder {

class PlanService {
 public:
  PlanService(Registry& registry, PlanReview& review, ProblemLog& problems)
      : registry_(registry), review_(review), problems_(problems) {}

  void serve(const Connection& connection, Image& image, trace::Nanos now);

 private:
  struct Announced {
    protocol::ModuleEntry entry;
    std::string name;
  };
  using NewModules = std::map<std::size_t, std::shared_ptr<planner::LoadedModule>>;  // By position.

  NewModules update_image(Image& image, std::size_t settled,
                          const std::vector<Announced>& announced, int pid, trace::Nanos now);
  std::shared_ptr<planner::LoadedModule> load(const Registry::Locked& state,
                                              const Announced& announced, bool is_executable,
                                              const Image& image, int pid);
  void publish_properties(const Registry::Locked& state, const planner::LoadedModule& module) const;
  void send_plan(const Connection& connection, const Image& image, planner::LoadedModule& module,
                 std::uint32_t position, int asking_tid);

  Registry& registry_;
  PlanReview& review_;
  ProblemLog& problems_;
};

}  // namespace mixtrace::recorder
