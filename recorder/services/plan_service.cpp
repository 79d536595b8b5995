#include "recorder/services/plan_service.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "planner/intercepts.h"
#include "planner/module_plan.h"
#include "recorder/process/held_threads.h"
#include "recorder/system/proc_files.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

// A mutex that is taken again at once never gets to a thread that sleeps on it.
constexpr std::chrono::microseconds kTimeToTakeLock{100};

bool is_loader(const planner::LoadedModule& module) {
  return module.file->elf().soname().starts_with("ld-") &&
         !module.file->elf().find_exports("__tls_get_addr").empty();
}

// Its _init calls the runtime, so it has not run before that asks for its plan.
bool announces_itself(const planner::LoadedModule& module) {
  return module.loaded_late && module.file->elf().imports("__gmon_start__");
}

}  // namespace

// The loader's name for a file may be relative, or no longer lead to it.
std::shared_ptr<planner::LoadedModule> PlanService::load(const Registry::Locked& state,
                                                         const Announced& announced,
                                                         bool is_executable, const Image& image,
                                                         int pid) {
  const protocol::ModuleEntry& entry = announced.entry;
  std::shared_ptr<planner::LoadedModule> module;
  std::string failure = "it is not the file that was loaded";
  const auto try_path = [&](const std::string& path) {
    try {
      if (!module && !path.empty())
        module = planner::describe_module(state->files, path, announced.name, is_executable);
      if (module && entry.bias + module->file->elf().dynamic_address() != entry.dynamic_address)
        module.reset();
    } catch (const Error& error) {
      failure = error.what();
    }
  };
  const bool is_vdso = !is_executable && announced.name.find('/') == std::string::npos &&
                       announced.name.starts_with("linux-");
  if (!is_vdso) {
    try_path(path_seen_by(pid, announced.name));
    if (!module) try_path(mapped_file(pid, entry.dynamic_address));
    if (!module) {
      problems_.add(fmt::format(
          "{} is not traced: {}; keep the file readable and in place while the program runs",
          announced.name, failure));
    }
  }
  if (module) module->bias = entry.bias;
  if (!module || module->contains(image.runtime_begin))
    module = std::make_shared<planner::LoadedModule>();
  if (is_vdso) module->bias = entry.bias;
  module->is_vdso = is_vdso;
  module->dynamic_address = entry.dynamic_address;
  module->loaded_late = !image.modules.empty();
  return module;
}

void PlanService::publish_properties(const Registry::Locked& state,
                                     const planner::LoadedModule& module) const {
  if (!registry_.control.has_function_table()) return;
  const auto split_tags = state->catalog.split_tags();
  const auto publish = [&](const planner::Choice& choice) {
    const std::uint32_t function = choice.info.function;
    if (function == 0) return;
    registry_.control.set_rule(function, choice.rule);
    if (function >= split_tags->size()) return;
    if (const protocol::SplitTags& tags = (*split_tags)[function];
        (tags.as_head | tags.as_part) != 0) {
      registry_.control.set_property(function, protocol::FunctionProperty::kSplit,
                                     {reinterpret_cast<const char*>(&tags), sizeof tags});
    }
  };
  for (const planner::Choice& choice : module.functions) publish(choice);
  for (const planner::Import& import : module.imports) publish(import.choice);
}

PlanService::NewModules PlanService::update_image(Image& image, std::size_t settled,
                                                  const std::vector<Announced>& announced, int pid,
                                                  trace::Nanos now) {
  Registry::Locked state = registry_.lock();
  if (settled > image.modules.size()) throw PeerGone();
  auto after_last = image.modules.begin() + static_cast<std::ptrdiff_t>(settled);
  const bool only_adds = after_last == image.modules.end();
  planner::ModuleList modules;
  modules.reserve(settled + announced.size());
  modules.assign(image.modules.begin(), after_last);
  std::vector<planner::LoadedModule*> fresh;
  NewModules arrivals;
  for (const Announced& next : announced) {
    if (next.entry.is_new == 0) {
      const auto is_same = [&](const std::shared_ptr<planner::LoadedModule>& module) {
        return module->dynamic_address == next.entry.dynamic_address;
      };
      // The loader keeps the order of those that stay, so the first search nearly always ends at
      // once.
      auto known = std::find_if(after_last, image.modules.end(), is_same);
      if (known == image.modules.end()) known = std::ranges::find_if(image.modules, is_same);
      if (known != image.modules.end()) after_last = known + 1;
      modules.push_back(known != image.modules.end() ? *known
                                                     : std::make_shared<planner::LoadedModule>());
      continue;
    }
    modules.push_back(load(state, next, modules.empty(), image, pid));
    if (modules.back()->file == nullptr) continue;
    arrivals[modules.size() - 1] = modules.back();
    if (is_loader(*modules.back())) {
      planner::intercept_loader(*modules.back());
    } else {
      fresh.push_back(modules.back().get());
    }
  }
  // Other processes must not wait while a large library is read. The agent may replace the rules.
  if (!registry_.config.agent) {
    state.unlock();
    for (planner::LoadedModule* module : fresh) registry_.planner().choose_functions(*module);
    state.lock();
  }
  state->planner.choose(modules, fresh);
  const auto let_others_in = [&] {
    if (registry_.config.agent) return;
    state.unlock();
    std::this_thread::sleep_for(kTimeToTakeLock);
    state.lock();
  };
  for (planner::LoadedModule* module : fresh) state->catalog.name_functions(*module, let_others_in);
  for (const auto& [position, module] : arrivals)
    state->roles.try_emplace(module->file, FileRole{module->ref, module->is_python});
  image.set_modules(std::move(modules), only_adds ? settled : 0, now);

  std::vector<trace::Mapping> mappings;
  for (planner::LoadedModule* module : fresh) {
    // Not only once it starts, or -F on a Python function would let all calls before that pass.
    if (module->is_python) state->planner.expect_python_functions();
    publish_properties(state, *module);
    state->values.prepare(*module, image.session, module->loaded_late ? now : 0);
    if (module->ref.is_executable) state->executables.insert(module->file);
    if (registry_.config.agent)
      state->module_refs[state->catalog.module_id(*module->file)] = module->ref;
    mappings.push_back({.module = state->catalog.module_id(*module->file),
                        .bias = module->bias,
                        .since = module->loaded_late ? now : 0,
                        .loaded_late = module->loaded_late});
    review_.review(state, *module);
  }
  registry_.writer.add_mappings(image.session, mappings);
  state.publish_filters();
  return arrivals;
}

// The lock is never held while we wait for the process.
void PlanService::send_plan(const Connection& connection, const Image& image,
                            planner::LoadedModule& module, std::uint32_t position, int asking_tid) {
  std::optional<protocol::PlanHeader> header = planner::plan_header(module);
  if (!header) return;
  header->module = position;
  connection.send(*header);
  if (header->arena_size == 0) return;
  const auto arena = connection.receive<std::uint64_t>();
  const std::string_view name = file_name(module.file->elf().path());
  planner::ModulePlan plan =
      arena != 0 ? planner::write_plan(module, arena) : planner::ModulePlan{};
  Registry::Locked state = registry_.lock();
  if (arena == 0) {
    return problems_.add(
        fmt::format("{} is not traced: there is no free address space within {} of its code; "
                    "raise `ulimit -v`, or build with -pie",
                    name, byte_size(header->reach)));
  }
  module.arena = arena;
  module.arena_size = plan.body.arena_used;
  module.stubs = std::move(plan.stubs);
  module.origins = std::move(plan.origins);
  if (plan.out_of_reach > 0 && header->short_reach == 0) {
    problems_.add(fmt::format(
        "{} in {} cannot be traced, as the data that they use first lie too far from the code; "
        "build with -mcmodel=medium",
        count_of(plan.out_of_reach, "function"), name));
  } else if (plan.out_of_reach > 0) {
    problems_.add(fmt::format(
        "{} in {} cannot be traced, with no free address space within {} and no room for a far "
        "branch; build with -fpatchable-function-entry=5, and without -fno-plt",
        count_of(plan.out_of_reach, "function"), name, byte_size(header->short_reach)));
  }
  state.unlock();
  plan.body.needs_held_threads =
      asking_tid != 0 && !plan.patches.empty() && !announces_itself(module) ? 1 : 0;
  connection.send(plan.body);
  connection.send_array(plan.arena);
  connection.send_array(plan.ranges);
  connection.send_array(plan.patches);
  connection.send_array(plan.labels);
  connection.send_array(plan.bindings);
  std::uint32_t skipped = 0;
  if (plan.body.needs_held_threads == 0) {
    skipped = connection.receive<std::uint32_t>();
  } else {
    const auto answer = [&](bool are_held) {
      connection.send(static_cast<char>(are_held));
      return connection.receive<std::uint32_t>();
    };
    connection.receive<char>();
    try {
      patch_beside_threads(connection.pid(), asking_tid, image, module, plan,
                           [&] { skipped = answer(true); });
    } catch (const Error& error) {
      answer(false);
      problems_.add(error.what());
    }
  }
  // A debugger keeps a breakpoint at the loader's intercept, and the runtime can do without that.
  if (skipped > 0 && !is_loader(module)) {
    problems_.add(fmt::format(
        "{} of {} patches to {} were not made, as its code differs from the file or cannot be "
        "written; remove breakpoints, and any policy against writable code",
        with_commas(skipped), with_commas(plan.patches.size()), name));
  }
}

void PlanService::serve(const Connection& connection, Image& image, trace::Nanos now) {
  const auto list = connection.receive<protocol::ModuleList>();
  if (list.count > protocol::kMaxModules || list.settled > list.count) throw PeerGone();
  std::vector<Announced> announced(list.count - list.settled);
  for (Announced& next : announced) {
    next.entry = connection.receive<protocol::ModuleEntry>();
    if (next.entry.name_size > protocol::kMaxPath) throw PeerGone();
    next.name.resize(next.entry.name_size);
    connection.receive_bytes(next.name.data(), next.name.size());
  }
  for (const auto& [position, module] :
       update_image(image, list.settled, announced, connection.pid(), now))
    send_plan(connection, image, *module, position, list.asking_tid);
  connection.send(protocol::PlanHeader{});
}

}  // namespace mixtrace::recorder
