// Says what `record` would do, with the same planner, without running the program.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "planner/files/known_functions.h"
#include "planner/hook_counts.h"
#include "planner/planner.h"
#include "recorder/record.h"
#include "recorder/session/surroundings.h"
#include "recorder/setup/program.h"
#include "recorder/setup/startup_modules.h"
#include "recorder/system/clock.h"
#include "trace/job/layout.h"
#include "utils/error.h"
#include "utils/files.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {
namespace {

constexpr std::size_t kExamples = 4;
constexpr std::uint64_t kSmallestCounted = 5;

// The first few, or under -v all.
template <typename Predicate>
std::string name_functions(planner::LoadedModule& module, const Config& config,
                           std::uint64_t& count, Predicate wanted) {
  std::string names;
  count = 0;
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    if (!wanted(module.functions[index]) || (++count > kExamples && log::verbosity() == 0))
      continue;
    names += "\n      " +
             printable(symbols::demangle(module.file->name_of(module.file->functions()[index]),
                                         config.filters.demangle));
  }
  if (count > kExamples && log::verbosity() == 0) names += "\n      ... (-v lists all)";
  return names;
}

std::string describe_coverage(planner::LoadedModule& module) {
  std::uint64_t counted = 0, hookable = 0;
  for (std::size_t index = 0; index < module.functions.size(); index++) {
    const planner::Fate fate = module.functions[index].fate;
    if (fate == planner::Fate::kUnchosen || module.file->functions()[index].size < kSmallestCounted)
      continue;
    counted++;
    if (fate != planner::Fate::kSkipped) hookable++;
  }
  if (counted == 0) return {};
  return fmt::format("  hookable: {} of {} functions of five bytes or more ({:.1f}%)\n", hookable,
                     counted, 100.0 * static_cast<double>(hookable) / static_cast<double>(counted));
}

std::string describe(planner::LoadedModule& module, const Config& config) {
  const planner::HookCounts hook_counts = planner::count_hooks(module);
  std::string text = printable(module.file->elf().path()) + '\n' + describe_coverage(module);
  if (!module.obstacle.empty()) text += fmt::format("  not traced: {}; try -e\n", module.obstacle);
  if (module.is_python) text += "  Python: traced, if its version is from 3.8 to 3.14\n";
  if (!module.probe_problem.empty()) text += "  " + printable(module.probe_problem) + '\n';
  if (!module.functions.empty()) {
    text += fmt::format("  functions: {} hooked, {} pruned, {} skipped\n", hook_counts.hooked,
                        hook_counts.pruned, hook_counts.skipped);
  }
  if (hook_counts.library_calls + hook_counts.pruned_library_calls > 0) {
    text += fmt::format("  library calls: {} hooked, {} pruned\n", hook_counts.library_calls,
                        hook_counts.pruned_library_calls);
  }
  const auto add_group = [&](const std::string& what, auto wanted) {
    std::uint64_t count = 0;
    const std::string names = name_functions(module, config, count, wanted);
    if (count > 0) text += fmt::format("    {} {}:{}\n", count, what, names);
  };
  add_group("pruned, each because it cannot run as long as -t asks (--no-prune hooks them)",
            [](const planner::Choice& choice) { return choice.fate == planner::Fate::kPruned; });
  for (int number = 1; number < static_cast<int>(planner::SkipReason::kCount); number++) {
    const auto reason = static_cast<planner::SkipReason>(number);
    add_group(fmt::format("skipped, each because {}", planner::explain(reason)),
              [&](const planner::Choice& choice) {
                return choice.fate == planner::Fate::kSkipped && choice.reason == reason;
              });
  }
  if (!config.estimate_returns) {
    add_group("hooked with an estimated exit time, each because it must see its real caller",
              [](const planner::Choice& choice) {
                return choice.fate == planner::Fate::kHooked &&
                       (choice.info.flags & protocol::SiteInfo::kEntryOnly) != 0 &&
                       (choice.info.flags & protocol::SiteInfo::kInterceptedReturns) == 0;
              });
  }
  if (hook_counts.skipped > 0)
    text += "  to trace skipped functions, build with -fpatchable-function-entry=5\n";
  if (!module.functions.empty() && module.file->table().stripped()) {
    text +=
        "  stripped: functions that it does not export have no names; use an unstripped build, or "
        "install its debug file\n";
  } else if (!module.functions.empty() && config.source_lines &&
             !module.file->lines().available()) {
    text += "  no source lines: build it with -g\n";
  }
  return text;
}

std::string describe_modules(const planner::ModuleList& modules, const Config& config) {
  std::string text, untouched;
  for (const std::shared_ptr<planner::LoadedModule>& module : modules) {
    if (module->ref.is_executable || !module->functions.empty() || !module->branches.empty() ||
        !module->obstacle.empty() || module->is_python || !module->probe_problem.empty()) {
      text += describe(*module, config);
    } else {
      untouched += "  " + printable(module->ref.names[0]) + '\n';
    }
  }
  if (!untouched.empty())
    text += "\nNot selected (add -P .@NAME for one, or -P '.@*' for all):\n" + untouched;
  return text + "\nLibraries that the program loads by dlopen are planned when it does.\n";
}

void check_directory(const Config& config, Program& program) {
  const std::size_t slash =
      config.directory.find_last_of('/', config.directory.find_last_not_of('/'));
  const std::string parent =
      slash == std::string::npos ? "." : config.directory.substr(0, slash + 1);
  if (!trace::is_pattern(config.directory) && ::access(parent.c_str(), W_OK | X_OK) != 0) {
    program.hindrances.push_back(
        {fmt::format("{} cannot be made: {}", config.directory, errno_text(errno)),
         "choose another place with -d"});
  }
}

}  // namespace

Diagnosis diagnose(const Config& config) {
  const planner::Planner planner(config, surroundings_of(config, Clock(config.clock)));
  planner::ModuleFiles files(config.values.symbol_directory);
  Program program = examine_program(config, files);
  find_runtime(config);
  check_directory(config, program);

  Diagnosis diagnosis;
  std::vector<std::string> warnings;
  if (program.file != nullptr && program.file->elf().machine() == planner::native_machine() &&
      !program.file->elf().interpreter().empty()) {
    const planner::ModuleList modules = startup_modules(program, files);
    std::vector<planner::LoadedModule*> fresh;
    for (const std::shared_ptr<planner::LoadedModule>& module : modules)
      fresh.push_back(module.get());
    planner.choose(modules, fresh);
    diagnosis.text = describe_modules(modules, config) + planner::describe_ticks(planner.ticks());
    warnings = planner.unmatched_patterns();
  }
  if (program.is_launcher) {
    diagnosis.text =
        "This is an MPI launcher: its ranks are traced in its place. To see what would "
        "be traced in them, give doctor their program alone.\n";
  }
  diagnosis.ready = std::none_of(program.hindrances.begin(), program.hindrances.end(),
                                 [](const Hindrance& hindrance) { return hindrance.is_fatal; });
  for (const std::string& warning : warnings)
    diagnosis.text += "Warning: " + printable(warning) + '\n';
  for (const Hindrance& hindrance : program.hindrances) {
    const Error error(hindrance.is_fatal ? "Problem" : "Warning", hindrance.cause,
                      hindrance.remedy);
    diagnosis.text += printable(error.what()) + '\n';
  }
  diagnosis.text += fmt::format("{} {} be recorded with these options.\n", printable(program.path),
                                diagnosis.ready ? "can" : "cannot");
  return diagnosis;
}

}  // namespace mixtrace::recorder
