#include "recorder/services/plan_service.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>

#include "planner/hidden_calls.h"
#include "planner/intercepts.h"
#include "planner/module_plan.h"
#include "planner/python_interpreter.h"
#include "planner/values/known_signature.h"
#include "recorder/process/held_threads.h"
#include "recorder/system/proc_files.h"
#include "symbols/demangle.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

// With a selection this small, the user has named each function and wants to hear of each.
constexpr std::uint64_t kFewFunctions = 8;
constexpr std::size_t kMostProblems = 20, kMostHiddenCalls = 5;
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

ModuleService::ModuleService(const Config& config, planner::Planner& planner,
                             planner::ModuleFiles& files, trace::Writer& writer,
                             const Control& control)
    : config_(config),
      planner_(planner),
      writer_(writer),
      control_(control),
      files_(files),
      catalog_(writer, config.source_lines || planner.needs_source_files()),
      values_(planner, catalog_, writer, control) {
  filters_ = config.filters;
  if (config.agent) catalog_.keep_functions();
  control_.page().tracing_order = config.starts_tracing ? 3 : 2;
  control_.page().filters.store(planner_.filter_settings());
}

void ModuleService::add_problem(const std::string& text) {
  if (problems_.size() >= kMostProblems ||
      std::count(problems_.begin(), problems_.end(), text) != 0)
    return;
  problems_.push_back(text);
  writer_.add_gap(text);
}

// The loader's name for a file may be relative, or no longer lead to it.
std::shared_ptr<planner::LoadedModule> ModuleService::load(const Announced& announced,
                                                           bool is_executable, const Image& image,
                                                           int pid) {
  const protocol::ModuleEntry& entry = announced.entry;
  std::shared_ptr<planner::LoadedModule> module;
  std::string failure = "it is not the file that was loaded";
  const auto try_path = [&](const std::string& path) {
    try {
      if (!module && !path.empty())
        module = planner::describe_module(files_, path, announced.name, is_executable);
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
      add_problem(fmt::format(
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

// Counts a file once, however many processes load it, and says what the user would miss.
void ModuleService::review(planner::LoadedModule& module) {
  planner::ModuleFile& file = *module.file;
  const planner::HookCounts hook_counts = planner::count_hooks(module);
  const std::string_view name = file_name(file.elf().path());
  if (!module.probe_problem.empty()) add_problem(module.probe_problem);
  if (!module.obstacle.empty()) {
    add_problem(
        fmt::format("the functions of {} are not traced: {}; try -e", name, module.obstacle));
  }
  if (hook_counts.chosen() + hook_counts.library_calls == 0 || !reviewed_.insert(&file).second)
    return;
  hook_counts_ += hook_counts;
  log::debug(fmt::format("{}: {} hooked, {} pruned, {} skipped, {} library calls", name,
                         hook_counts.hooked, hook_counts.pruned, hook_counts.skipped,
                         hook_counts.library_calls));
  std::vector<std::size_t> hiding_places = planner::find_hiding_places(module);
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    const planner::Choice& choice = module.functions[index];
    if (choice.fate != planner::Fate::kSkipped ||
        (hook_counts.chosen() > kFewFunctions && !choice.rule.is_named()))
      continue;
    std::erase(hiding_places, index);
    add_problem(fmt::format(
        "{} in {} is not traced, because {}; build it with -fpatchable-function-entry=5",
        symbols::demangle(file.name_of(file.functions()[index]), config_.filters.demangle), name,
        planner::explain(choice.reason)));
  }
  review_hiding_places(module, hiding_places);
  if (module.functions.empty() || !module.ref.is_executable || module.loaded_late ||
      reviewed_.size() > 1)
    return;
  if (file.table().stripped()) {
    log::warn(fmt::format(
        "{} is stripped, so its own functions show as <{}+0xOFFSET>; trace an unstripped "
        "build, or install its debug file",
        name, name));
  } else if (config_.source_lines && !config_.values.automatic && !file.lines().available()) {
    log::warn(fmt::format("--srcline finds no source lines in {}; build it with -g", name));
  }
}

// Whether they matter shows later: in samples or, without those, in the calls of their callers.
void ModuleService::review_hiding_places(const planner::LoadedModule& module,
                                         const std::vector<std::size_t>& functions) {
  if (functions.empty()) return;
  const symbols::DemangleStyle style = config_.filters.demangle;
  planner::ModuleFile& file = *module.file;
  const auto warning_for = [&](std::size_t index,
                               std::uint32_t callee = 0) -> std::function<std::string()>& {
    const symbols::FunctionSymbol& symbol = file.functions()[index];
    return hiding_places_[{
        trace::FunctionId{catalog_.name_function(
            file, symbol.address, static_cast<std::uint32_t>(symbol.size), file.name_of(symbol))},
        trace::FunctionId{callee}}];
  };
  has_hiding_places_ = true;
  if (planner_.ticks().settings.takes_samples) {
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

bool ModuleService::may_hide_calls(trace::FunctionId function) {
  const std::lock_guard lock(mutex_);
  return hiding_places_.contains({function, {}});
}

void ModuleService::note_slow_call(trace::FunctionId function, trace::FunctionId callee) {
  const std::lock_guard lock(mutex_);
  if (const auto place = hiding_places_.extract({function, callee});
      place && hidden_calls_++ < kMostHiddenCalls)
    add_problem(place.mapped()());
}

void ModuleService::publish_properties(const planner::LoadedModule& module) const {
  if (!control_.has_function_table()) return;
  const auto split_tags = catalog_.split_tags();
  const auto publish = [&](const planner::Choice& choice) {
    const std::uint32_t function = choice.info.function;
    if (function == 0) return;
    control_.set_rule(function, choice.rule);
    if (function >= split_tags->size()) return;
    if (const protocol::SplitTags& tags = (*split_tags)[function];
        (tags.as_head | tags.as_part) != 0) {
      control_.set_property(function, protocol::FunctionProperty::kSplit,
                            {reinterpret_cast<const char*>(&tags), sizeof tags});
    }
  };
  for (const planner::Choice& choice : module.functions) publish(choice);
  for (const planner::Import& import : module.imports) publish(import.choice);
}

ModuleService::NewModules ModuleService::update_image(Image& image, std::size_t settled,
                                                      const std::vector<Announced>& announced,
                                                      int pid, trace::Nanos now) {
  std::unique_lock lock(mutex_);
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
    modules.push_back(load(next, modules.empty(), image, pid));
    if (modules.back()->file == nullptr) continue;
    arrivals[modules.size() - 1] = modules.back();
    if (is_loader(*modules.back())) {
      planner::intercept_loader(*modules.back());
    } else {
      fresh.push_back(modules.back().get());
    }
  }
  // Other processes must not wait while a large library is read. The agent may replace the rules.
  if (!config_.agent) {
    lock.unlock();
    for (planner::LoadedModule* module : fresh) planner_.choose_functions(*module);
    lock.lock();
  }
  planner_.choose(modules, fresh);
  const auto let_others_in = [&] {
    if (config_.agent) return;
    lock.unlock();
    std::this_thread::sleep_for(kTimeToTakeLock);
    lock.lock();
  };
  for (planner::LoadedModule* module : fresh) catalog_.name_functions(*module, let_others_in);
  for (const auto& [position, module] : arrivals)
    roles_.try_emplace(module->file, Role{module->ref, module->is_python});
  if (const std::lock_guard images_lock(images_mutex_); true) {
    image.modules.swap(modules);
    note_layout(image, only_adds ? settled : 0, now);
  }

  std::vector<trace::Mapping> mappings;
  for (planner::LoadedModule* module : fresh) {
    // Not only once it starts, or -F on a Python function would let all calls before that pass.
    if (module->is_python) planner_.expect_python_functions();
    publish_properties(*module);
    values_.prepare(*module, image.session, module->loaded_late ? now : 0);
    if (module->ref.is_executable) executables_.insert(module->file);
    if (config_.agent) module_refs_[catalog_.module_id(*module->file)] = module->ref;
    mappings.push_back({.module = catalog_.module_id(*module->file),
                        .bias = module->bias,
                        .since = module->loaded_late ? now : 0,
                        .loaded_late = module->loaded_late});
    review(*module);
  }
  writer_.add_mappings(image.session, mappings);
  control_.page().filters.store(planner_.filter_settings());
  return arrivals;
}

// The lock is never held while we wait for the process.
void ModuleService::send_plan(const Connection& connection, const Image& image,
                              planner::LoadedModule& module, std::uint32_t position,
                              int asking_tid) {
  std::optional<protocol::PlanHeader> header = planner::plan_header(module);
  if (!header) return;
  header->module = position;
  connection.send(*header);
  if (header->arena_size == 0) return;
  const auto arena = connection.receive<std::uint64_t>();
  const std::string_view name = file_name(module.file->elf().path());
  planner::ModulePlan plan =
      arena != 0 ? planner::write_plan(module, arena) : planner::ModulePlan{};
  std::unique_lock lock(mutex_);
  if (arena == 0) {
    return add_problem(
        fmt::format("{} is not traced: there is no free address space within {} of its code; "
                    "raise `ulimit -v`, or build with -pie",
                    name, byte_size(header->reach)));
  }
  module.arena = arena;
  module.arena_size = plan.body.arena_used;
  module.stubs = std::move(plan.stubs);
  module.origins = std::move(plan.origins);
  if (plan.out_of_reach > 0 && header->short_reach == 0) {
    add_problem(fmt::format(
        "{} in {} cannot be traced, as the data that they use first lie too far from the code; "
        "build with -mcmodel=medium",
        count_of(plan.out_of_reach, "function"), name));
  } else if (plan.out_of_reach > 0) {
    add_problem(fmt::format(
        "{} in {} cannot be traced, with no free address space within {} and no room for a far "
        "branch; build with -fpatchable-function-entry=5, and without -fno-plt",
        count_of(plan.out_of_reach, "function"), name, byte_size(header->short_reach)));
  }
  lock.unlock();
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
      lock.lock();
      add_problem(error.what());
    }
  }
  // A debugger keeps a breakpoint at the loader's probe, and the runtime can do without that.
  if (skipped > 0 && !is_loader(module)) {
    lock.lock();
    add_problem(fmt::format(
        "{} of {} patches to {} were not made, as its code differs from the file or cannot be "
        "written; remove breakpoints, and any policy against writable code",
        with_commas(skipped), with_commas(plan.patches.size()), name));
  }
}

void ModuleService::serve_modules(const Connection& connection, Image& image, trace::Nanos now) {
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

// An inlined function reports the address of its copy in another module, or of a PLT stub.
void ModuleService::serve_name(const Connection& connection, const Image& image) {
  const auto address = connection.receive<std::uint64_t>();
  protocol::SiteInfo info;
  std::unique_lock lock(mutex_);
  if (const auto origin = std::bit_cast<protocol::MpiOrigin>(address);
      origin.mark == protocol::MpiOrigin::kMark) {
    info.function = name_mpi_call(origin, image);
  } else if (const planner::LoadedModule* module = image.module_holding(address)) {
    planner::ModuleFile& file = *module->file;
    const std::uint64_t place = address - module->bias;
    const symbols::FunctionSymbol* function = file.table().containing(place);
    std::string symbol =
        function != nullptr ? file.name_of(*function) : file.name_of_address(place);
    if (const auto slot =
            function == nullptr ? planner::slot_of_stub(file.elf(), place) : std::nullopt) {
      if (const std::optional<std::size_t> index = file.slot_at(*slot))
        symbol = file.slots()[*index].name;
    }
    if (const std::optional<protocol::FunctionRule> rule =
            planner_.rule_for_reported(*module, symbol, function)) {
      info = {.function = catalog_.name_function(file, place,
                                                 function != nullptr ? function->size : 0, symbol)};
      control_.set_rule(info.function, *rule);
      values_.prepare_function(file, module->ref, info.function, symbol, place);
      control_.page().filters.store(planner_.filter_settings());
    }
  }
  lock.unlock();
  connection.send(info);
}

void ModuleService::serve_python(const Connection& connection, const Image& image) {
  const auto question = PythonQuestion::receive(connection);
  std::unique_lock lock(mutex_);
  if (question.numbers.topic == protocol::python::Topic::kTrouble)
    add_problem(describe_trouble(question));
  const bool is_command = question.numbers.topic == protocol::python::Topic::kStart &&
                          !image.modules.empty() && image.modules[0]->file != nullptr &&
                          planner::is_python_command(image.modules[0]->file->elf());
  const protocol::python::Answer answer = python_.answer(question, is_command);
  lock.unlock();
  connection.send(answer);
}

void ModuleService::change_filters(const FilterChange& change) {
  const std::lock_guard lock(mutex_);
  filter::Config next = filters_;
  next.max_depth = change.max_depth.value_or(next.max_depth);
  next.min_duration_ns = change.min_duration_ns.value_or(next.min_duration_ns);
  for (filter::RuleOption& rule : next.rules) rule.language = rule.language.value_or(next.language);
  next.language = change.language.value_or(next.language);
  next.rules.insert(next.rules.end(), change.rules.begin(), change.rules.end());
  planner_.replace_rules(next);
  filters_ = std::move(next);
  sample_rules_.reset();

  std::uint32_t id = 0;
  for (const trace::Function& function : catalog_.kept_functions()) {
    const bool is_library_call = function.kind == trace::FunctionKind::kLibraryCall;
    if (python_.functions().contains(++id)) continue;
    protocol::FunctionRule rule =
        planner_.rules().match(module_refs_[function.module],
                               {function.symbol, is_library_call, function.size, function.file});
    if (const Catalog::Place& place = catalog_.place_of(id); place.file && !is_library_call)
      planner::follow_condition(rule, *place.file, place.address);
    control_.set_rule(id, rule);
  }
  // By index, since this may add markers to the catalog.
  for (std::uint32_t next_id = 1; next_id <= id; next_id++) {
    const Catalog::Place place = catalog_.place_of(next_id);
    const trace::Function function = catalog_.kept_functions()[next_id - 1];
    if (place.file == nullptr) continue;
    values_.prepare_function(*place.file, module_refs_[function.module], next_id, function.symbol,
                             place.is_library_call ? 0 : place.address);
  }
  python_.publish_rules();
  protocol::ControlPage& page = control_.page();
  page.filters.store(planner_.filter_settings());
  if (change.tracing) page.tracing_order = (page.tracing_order | 1) + (*change.tracing ? 2 : 1);
}

trace::FunctionId ModuleService::add_pseudo_function(const char* module, trace::Function function) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = pseudo_modules_.try_emplace(module);
  if (is_new) entry->second = writer_.add_module({.path = module});
  function.module = entry->second;
  return trace::FunctionId{catalog_.add_without_code(std::move(function))};
}

Image ModuleService::copy_of(const Image& image) {
  const std::lock_guard lock(images_mutex_);
  return image;
}

void ModuleService::forget_modules(Image& image) {
  const std::scoped_lock lock(mutex_, images_mutex_);
  image.modules = {
      std::make_shared<planner::LoadedModule>()};  // Not empty: whatever comes now is late.
  image.history = {};
}

CodePlace ModuleService::describe(planner::ModuleFile& file, std::string_view symbol,
                                  const std::optional<symbols::SourceLine>& source) const {
  return {.function = symbols::demangle(symbol, config_.filters.demangle),
          .source = source ? fmt::format("{}:{}", source->file, source->line) : "",
          .module = std::string(file_name(file.elf().path())),
          .is_in_executable = executables_.contains(&file)};
}

CodePlace ModuleService::describe_function(trace::FunctionId function, bool with_source) {
  const std::lock_guard lock(mutex_);
  if (const auto found = python_.functions().find(trace::index_of(function));
      found != python_.functions().end()) {
    const PythonFunction& known = found->second;
    return {.function = symbols::demangle(known.name, config_.filters.demangle),
            .source = known.file.empty() ? "" : fmt::format("{}:{}", known.file, known.line),
            .is_python = true};
  }
  const Catalog::Place& place = catalog_.place_of(trace::index_of(function));
  if (place.file == nullptr) return {.function = "<unknown>"};
  planner::ModuleFile& file = *place.file;
  if (const auto slot = place.is_library_call ? file.slot_at(place.address) : std::nullopt) {
    return {.function = symbols::demangle(file.slots()[*slot].name, config_.filters.demangle),
            .is_library_call = true};
  }
  const symbols::FunctionSymbol* symbol = file.table().containing(place.address);
  return describe(file,
                  symbol != nullptr ? file.name_of(*symbol) : file.name_of_address(place.address),
                  with_source ? file.lines().of_function(place.address) : std::nullopt);
}

CodePlace ModuleService::describe_address(const Image& image, std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  const planner::LoadedModule* module = image.module_holding(address);
  if (module == nullptr) return {.function = fmt::format("<{:#x}>", address)};
  planner::ModuleFile& file = *module->file;
  const std::uint64_t place = address - module->bias;
  const symbols::FunctionSymbol* symbol = file.table().containing(place);
  return describe(file, symbol != nullptr ? file.name_of(*symbol) : file.name_of_address(place),
                  file.lines().of_instruction(place));
}

std::optional<std::uint64_t> ModuleService::original_address(const Image& image,
                                                             std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<planner::LoadedModule>& module : image.modules) {
    const std::uint64_t offset = address - module->arena;
    if (offset >= module->arena_size) continue;
    for (const protocol::Origin& origin : module->origins) {
      if (origin.arena_offset == offset)
        return module->bias + module->file->begin() + origin.module_offset;
    }
    const auto after =
        std::partition_point(module->stubs.begin(), module->stubs.end(),
                             [&](const auto& stub) { return stub.arena_offset <= offset; });
    if (after != module->stubs.begin()) return module->bias + (after - 1)->address;
  }
  return std::nullopt;
}

planner::HookCounts ModuleService::hook_counts() {
  const std::lock_guard lock(mutex_);
  return hook_counts_;
}

std::vector<std::string> ModuleService::problems() {
  const std::lock_guard lock(mutex_);
  if (const std::uint32_t count = control_.page().unnamed_python_calls.exchange(0); count > 0) {
    add_problem(fmt::format(
        "up to {} went unrecorded, as the program had no way to reach the recorder; raise "
        "`ulimit -n`",
        count_of(count, "Python call")));
  }
  for (const std::string& problem : values_.problems()) add_problem(problem);
  return problems_;
}

}  // namespace mixtrace::recorder
