#include <fcntl.h>

#include "cmds/options/version.h"
#include "cmds/pager.h"
#include "cmds/record_program.h"
#include "cmds/run.h"
#include "cmds/show.h"

namespace mixtrace::cmds {
namespace {

// A script writes to the standard output by itself, so that has to be the pager's pipe.
class PagedOutput {
 public:
  PagedOutput() : terminal_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) {
    ::dup2(pager_.fd(), STDOUT_FILENO);
  }
  ~PagedOutput() { ::dup2(terminal_.get(), STDOUT_FILENO); }

 private:
  const Pager pager_;
  const UniqueFd terminal_;
};

int run_on_recording(const Options& options) {
  const auto reader = trace::open_job(directory_to_read(options), job_options(options));
  std::optional<PagedOutput> paged;
  if (options.pager && is_capable_terminal(STDOUT_FILENO)) paged.emplace();
  return views::run_script(*reader, script_config(options, /*recording=*/false));
}

}  // namespace

views::ScriptConfig script_config(const Options& options, bool recording) {
  return {.path = options.script.value_or(""),
          .begin = {recording, version_text(), options.operands},
          .selection = options.selection,
          .arguments = recording || options.dump.arguments};
}

int run_script(const Options& options) {
  if (!options.script) {
    throw views::ScriptError("nothing to run", "no script is given",
                             "name it with -S, as in: mixtrace script -S count.py");
  }
  if (!options.keep_recording) return run_on_recording(options);

  recorder::Config config = record_config(options);
  config.quiet = true;
  Options viewing = without_recording_filters(options);
  viewing.directory = config.directory;
  const int program_status = record_program(options, config);
  const int script_status = reporting_errors([&] { return run_on_recording(viewing); });
  return program_status != 0 ? program_status : script_status;
}

}  // namespace mixtrace::cmds
