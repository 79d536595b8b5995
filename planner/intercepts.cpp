#include "planner/intercepts.h"

#include <algorithm>

#include "arch/system_calls.h"
#include "planner/files/known_functions.h"

namespace mixtrace::planner {
namespace {

using protocol::Hook;
using symbols::ExportedFunction;

std::optional<ExportedFunction> find_definition(LoadedModule& module, std::string_view name,
                                                bool look_in_symtab) {
  const std::vector<ExportedFunction> exports = module.file->elf().find_exports(name);
  if (!exports.empty()) return exports[0];
  if (!look_in_symtab) return std::nullopt;
  for (const symbols::FunctionSymbol& function : module.file->functions()) {
    if (function.name == name ||
        std::count(function.aliases.begin(), function.aliases.end(), name) != 0) {
      return ExportedFunction{function.address, function.size};
    }
  }
  return std::nullopt;
}

// `site` says what the intercept is. Returns whether it has found its place.
bool add_site(LoadedModule& module, const ExportedFunction& function, std::string_view name,
              InterceptSite site) {
  const auto same = [&](const InterceptSite& other) { return other.address == function.address; };
  if (function.indirect || std::any_of(module.intercepts.begin(), module.intercepts.end(), same))
    return false;
  site.address = function.address;
  const std::optional<std::size_t> index =
      module.functions.empty() ? std::nullopt : module.file->function_at(function.address);
  if (index) {
    Choice& choice = module.functions[*index];
    if (site.stand_in && choice.stand_in) return false;
    if (site.stand_in) choice.stand_in = site.stand_in;
    if (choice.fate == Fate::kHooked) {
      // One site serves both, if it can.
      if (site.stand_in) return true;
      if (site.hook == Hook::kGeneral) {
        choice.hook = Hook::kGeneral;
        choice.info.intercept = site.info.intercept;
        return true;
      }
      choice = {.fate = Fate::kSkipped, .reason = SkipReason::kReserved};
    }
    site.facts = module.file->facts().functions[*index];
  } else {
    site.facts = module.file->facts_alone(
        {.address = function.address, .size = function.size, .name = name});
  }
  if (site.facts.obstacle != Obstacle::kNone) return false;
  module.intercepts.push_back(site);
  return true;
}

void add_intercept(LoadedModule& module, const ExportedFunction& function,
                   const SystemIntercept& wanted, std::uint64_t helper = 0) {
  add_site(module, function, wanted.name,
           {.hook = wanted.hook,
            .info = {.intercept = wanted.intercept, .flags = caller_flags(wanted.name)},
            .helper = helper});
}

// In every version that the module exports.
void add_system_intercept(LoadedModule& module, const SystemIntercept& wanted) {
  for (const ExportedFunction& version : module.file->elf().find_exports(wanted.name)) {
    add_intercept(module, version, wanted);
  }
}

void follow_thread_names(LoadedModule& module) {
  using protocol::SystemBinding;
  add_stand_in(module, "prctl", protocol::binding(SystemBinding::kPrctl));
  if (add_stand_in(module, "pthread_getcpuclockid",
                   protocol::binding(SystemBinding::kPthreadGetCpuClock))) {
    add_stand_in(module, "pthread_setname_np", protocol::binding(SystemBinding::kPthreadSetName));
  }
}

}  // namespace

void expect_stand_ins(LoadedModule& module, std::span<const std::string> names) {
  if (!module.functions.empty()) return;  // Then the facts about all of them are at hand.
  std::vector<symbols::FunctionSymbol> defined;
  for (const std::string& name : names) {
    if (const std::optional<ExportedFunction> function = find_definition(module, name, false)) {
      defined.push_back({.address = function->address, .size = function->size, .name = name});
    }
  }
  module.file->prepare_facts_alone(defined);
}

bool add_stand_in(LoadedModule& module, std::string_view name, protocol::Binding binding,
                  bool look_in_symtab) {
  const std::optional<ExportedFunction> function = find_definition(module, name, look_in_symtab);
  return function &&
         add_site(module, *function, name, {.hook = Hook::kUnrecorded, .stand_in = binding});
}

bool bind_function(LoadedModule& module, std::string_view name, protocol::Binding binding,
                   bool look_in_symtab) {
  const std::optional<ExportedFunction> function = find_definition(module, name, look_in_symtab);
  if (!function || function->indirect) return false;
  module.bindings.push_back({module.bias + function->address, binding});
  return true;
}

bool defines_function(LoadedModule& module, std::string_view name, bool look_in_symtab) {
  return find_definition(module, name, look_in_symtab).has_value();
}

void add_probe_problem(LoadedModule& module, std::string_view problem) {
  if (!module.probe_problem.empty()) module.probe_problem += "; also ";
  module.probe_problem += problem;
}

void choose_intercepts(LoadedModule& module) {
  const symbols::ElfFile& elf = module.file->elf();
  if (is_c_library(elf.soname())) {
    add_stand_in(module, "execve", protocol::binding(protocol::SystemBinding::kExecve));
    add_stand_in(module, "execveat", protocol::binding(protocol::SystemBinding::kExecveat));
    add_stand_in(module, "fexecve", protocol::binding(protocol::SystemBinding::kFexecve));
    add_stand_in(module, "mlockall", protocol::binding(protocol::SystemBinding::kMlockall));
    for (const SystemIntercept& wanted : system_intercepts()) add_system_intercept(module, wanted);
  }
  if (is_thread_library(elf.soname())) follow_thread_names(module);
  // A program built with -pg has its own, which libraries then call in place of ours.
  for (const ExportedFunction& own : elf.find_exports("__gmon_start__")) {
    add_intercept(module, own, {"__gmon_start__", protocol::Intercept::kModuleInit});
  }
  // A program that has the unwinder linked in does not export it.
  const bool linked_in = !module.functions.empty() && !elf.imports("_Unwind_Resume");
  const std::optional<ExportedFunction> resume =
      find_definition(module, "_Unwind_Resume", linked_in);
  if (!resume) return;
  module.unwind_resume = resume->address;
  const std::optional<ExportedFunction> backtrace =
      find_definition(module, "_Unwind_Backtrace", linked_in);
  const std::optional<ExportedFunction> get_ip =
      find_definition(module, "_Unwind_GetIP", linked_in);
  if (backtrace && get_ip) {
    add_intercept(module, *backtrace, {.name = "_Unwind_Backtrace", .hook = Hook::kUnwindBacktrace},
                  get_ip->address);
  }
}

void intercept_loader(LoadedModule& loader) {
  add_system_intercept(loader, {"_dl_debug_state", protocol::Intercept::kLoaderChange});
}

void stand_in_for_syscall(LoadedModule& module) {
  if (module.file->elf().soname().starts_with("libc.so."))
    add_stand_in(module, "syscall", protocol::binding(protocol::SystemBinding::kSyscall));
}

void guard_signal_masks(LoadedModule& module) {
  using protocol::SystemBinding;
  if (!is_thread_library(module.file->elf().soname())) return;
  // From glibc 2.32 on, both are in one library, and sigprocmask calls the other.
  if (module.file->elf().find_exports("pthread_sigmask").empty()) {
    add_stand_in(module, "sigprocmask", protocol::binding(SystemBinding::kSigprocmask));
  } else {
    add_stand_in(module, "pthread_sigmask", protocol::binding(SystemBinding::kPthreadSigmask));
  }
}

void choose_tick_intercepts(LoadedModule& module) {
  guard_signal_masks(module);
  if (is_thread_library(module.file->elf().soname()))
    add_stand_in(module, "pthread_create",
                 protocol::binding(protocol::SystemBinding::kPthreadCreate));
  if (is_c_library(module.file->elf().soname()))
    add_stand_in(module, "__call_tls_dtors",
                 protocol::binding(protocol::SystemBinding::kCallTlsDestructors));
  if (module.unwind_resume == 0 || !module.may_rest) return;
  for (const char* name : {"_Unwind_RaiseException", "_Unwind_Resume_or_Rethrow",
                           "_Unwind_ForcedUnwind", "_Unwind_Backtrace"}) {
    const std::optional<ExportedFunction> entry =
        find_definition(module, name, !module.functions.empty());
    if (!entry) continue;
    if (module.unwinder_entries.empty())
      add_intercept(module, *entry, {name, protocol::Intercept::kThrow});
    module.unwinder_entries.push_back(entry->address);
  }
}

void choose_timed_system_calls(LoadedModule& module) {
  constexpr std::uint64_t kLongestInstruction = 15;
  std::ranges::sort(module.tripwires);
  for (const SystemCall& call : module.file->system_calls()) {
    const auto tripwire = std::ranges::lower_bound(module.tripwires, call.address - call.before);
    const bool meets_tripwire = tripwire != module.tripwires.end() &&
                                *tripwire <= call.address + call.after + kLongestInstruction;
    const bool meets_return = std::ranges::any_of(module.returns, [&](const auto& site) {
      return site.end() > call.address - call.before &&
             site.begin() < call.address + system_call_bytes().size() +
                                std::max<std::uint64_t>(call.after, PlanWriter::jump_size());
    });
    if (call.after != 0 && !meets_tripwire && !meets_return)
      module.timed_system_calls.push_back(call);
  }
}

}  // namespace mixtrace::planner
