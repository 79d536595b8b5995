#include <unistd.h>

#include <cstdlib>

#include "cmds/options/topics.h"
#include "cmds/record_program.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "cmds/signal_cleanup.h"
#include "cmds/temporary_directory.h"
#include "utils/environment.h"
#include "utils/error.h"
#include "utils/typed_values.h"
#include "views/table/topic_text.h"

namespace mixtrace::cmds {
namespace {

bool is_program(const std::string& name) {
  if (::access(name.c_str(), F_OK) == 0) return true;
  for (const std::string& path : places_on_path(name)) {
    if (::access(path.c_str(), X_OK) == 0) return true;
  }
  return false;
}

// A mistyped command word would be taken for a program that does not exist.
void refuse_mistyped_command(const std::string& word) {
  std::vector<std::string_view> names;
  for (const Command& command : all_commands()) names.push_back(command.name);
  const auto guess = nearest(word, names);
  if (!guess || word.find('/') != word.npos || is_program(word)) return;
  throw Error("cannot run " + word, "it is neither a command nor a program",
              "did you mean " + std::string(*guess) + "?");
}

int show_recording(const Options& options) {
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    if (options.with_report) {
      out.write("#\n# uftrace report\n#\n");
      views::report_topic(chosen_topic(options), reader, report_config(options), out);
      out.write("\n#\n# uftrace replay\n#\n");
    }
    views::replay(reader, replay_config(options), out);
  });
  return 0;
}

}  // namespace

int run_live(const Options& options) {
  if (options.list_events) {
    const std::string text = recorder::list_events({.command = options.operands});
    show(options, [&](views::Output& out) { out.write(text); });
    return 0;
  }
  recorder::Config config = record_config(options);
  config.quiet = true;
  if (options.command == nullptr) refuse_mistyped_command(config.command.front());

  if (options.host) return record_program(options, config);  // Nothing stays to be shown.

  Options viewing = without_recording_filters(options);
  views::validate(replay_config(viewing));
  if (viewing.with_report) views::validate(chosen_topic(viewing), report_config(viewing));

  if (config.saves_nothing) return record_program(options, config);
  std::optional<TemporaryDirectory> temporary;
  if (!options.keep_recording) config.directory = temporary.emplace().path() + "/uftrace.data";
  config.on_directory = [&](const std::string& directory) { viewing.directory = directory; };

  const int program_status = record_program(options, config);
  const SignalCleanup on_signal([&] {
    if (temporary) temporary->remove();
  });
  const int replay_status = reporting_errors([&] { return show_recording(viewing); });
  return program_status != 0 ? program_status : replay_status;
}

}  // namespace mixtrace::cmds
