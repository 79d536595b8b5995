#include "cmds/run.h"

#include <sys/stat.h>

#include <cassert>
#include <new>

#include "cmds/job_commands.h"
#include "cmds/options/command_line.h"
#include "cmds/options/help.h"
#include "cmds/options/version.h"
#include "cmds/recording.h"
#include "cmds/show.h"
#include "trace/directory_error.h"
#include "utils/log.h"
#include "views/script/interpreter.h"

namespace mixtrace::cmds {
namespace {

constexpr int kFailure = 1;
constexpr int kBadDirectoryOrKey = 255;

int print(Options options, const std::string& text, bool page) {
  options.pager &= page;
  options.html = false;
  options.output_file.reset();
  show(options, [&](views::Output& out) { out.write(text); });
  return 0;
}

void warn_of_extra_operands(const Options& options) {
  const std::size_t wanted = options.command_id() == kGraph ? 1 : 0;
  if ((options.command_id() & (kRecording | kMerge | kScript)) != 0 ||
      options.operands.size() <= wanted)
    return;
  log::warn("ignoring '" + options.operands[wanted] + "' and what follows it: " +
            (wanted > 0 ? "options go before the function's name"
                        : "this command takes options only, such as -d DIR"));
}

// As in uftrace, every command accepts it.
void check_unused_diff(const Options& options) {
  if (!options.diff_directory || (options.command_id() & (kReplay | kGraph | kDump | kTui)) == 0)
    return;
  if (options.command_id() == kDump && options.dump.format == views::DumpFormat::kHtml) {
    throw Error("cannot use --diff", "a page shows one trace",
                "make a page of each, or compare them with `mixtrace report --diff`");
  }
  log::warn("ignoring --diff: only `mixtrace report` compares traces");
}

int run_command(const Options& options) {
  log::set_verbosity(options.verbosity);
  if (options.log_file) log::redirect(*options.log_file);
  warn_of_extra_operands(options);
  check_unused_diff(options);
  switch (options.command_id()) {
    case kRecord:
      return run_with_pid_choice(options, run_record);
    case kReplay:
      return run_replay(options);
    case kReport:
      return run_report(options);
    case kGraph:
      return run_graph(options);
    case kInfo:
      return run_info(options);
    case kDump:
      return run_dump(options);
    case kMerge:
      return run_merge(options);
    case kScript:
      return run_script(options);
    case kRecv:
      return run_recv(options);
    case kTui:
      return run_tui(options);
    case kDoctor:
      return run_doctor(options);
    default:
      assert(options.command_id() == kLive);  // The parser refuses the others.
      return options.agent_pid ? run_agent_client(options) : run_with_pid_choice(options, run_live);
  }
}

int report_failure(std::string_view message, int status) {
  log::error(message);
  return status;
}

}  // namespace

Options with_saved_options(const Options& options) {
  if ((options.command_id() & kAnalysis & ~kLive) == 0 || options.keep_recording) return options;
  const std::string path = directory_to_read(options) + "/default.opts";
  struct stat status {};
  const bool has_any = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  if (!has_any) return options;
  Options all = parse_command_line(options.words, path);
  all.command_line = options.command_line;
  return all;
}

int run(const Options& options) {
  switch (options.request) {
    case Options::Request::kHelp:
      return print(options, help_text(options.command), /*page=*/true);
    case Options::Request::kUsage:
      return print(options, usage_text(), /*page=*/false);
    case Options::Request::kVersion:
      return print(options, std::string("mixtrace ") + version_text() + '\n', /*page=*/false);
    case Options::Request::kRun:
      break;
  }
  return run_command(with_saved_options(options));
}

int reporting_errors(const std::function<int()>& work) {
  try {
    return work();
  } catch (const trace::DirectoryError& error) {
    // Scripts know this one of uftrace as a warning.
    if (!std::string_view(error.what()).starts_with(trace::kCannotOpen)) {
      return report_failure(error.what(), kBadDirectoryOrKey);
    }
    log::warn(error.what());
    return kBadDirectoryOrKey;
  } catch (const views::SortKeyError& error) {
    return report_failure(error.what(), kBadDirectoryOrKey);
  } catch (const views::ScriptError& error) {
    return report_failure(error.what(), kBadDirectoryOrKey);
  } catch (const std::bad_alloc&) {
    return report_failure("out of memory", kFailure);
  } catch (const std::exception& error) {
    return report_failure(error.what(), kFailure);
  }
}

}  // namespace mixtrace::cmds
