// --list-event.
#include <fmt/core.h>

#include "libtraceevent/tracefs.h"
#include "planner/event_choice.h"
#include "recorder/record.h"
#include "recorder/setup/startup_modules.h"
#include "symbols/sdt_probes.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/text.h"

namespace mixtrace::recorder {

std::string list_events(const Config& config) {
  std::string text;
  try {
    for (const std::string& name : kernel::list_tracepoints()) {
      text += fmt::format("[kernel event] {}\n", name);
    }
  } catch (const Error& error) {
    log::note(error.what());
  }
  if (config.command.empty()) return text;
  planner::ModuleFiles files;
  Program program = examine_program(config, files);
  if (program.file == nullptr) {
    throw Error("cannot list the events of " + program.path, "it is not an ELF file",
                "name the executable that it runs");
  }
  for (const std::shared_ptr<planner::LoadedModule>& module : startup_modules(program, files)) {
    if (module->file == nullptr || planner::has_busy_sdt_probes(*module)) continue;
    for (const symbols::SdtProbe& probe : symbols::read_sdt_probes(module->file->elf())) {
      text += printable(fmt::format("[SDT event] {}:{} {}", probe.provider, probe.name,
                                    probe.arguments)) +
              '\n';
    }
  }
  return text;
}

}  // namespace mixtrace::recorder
