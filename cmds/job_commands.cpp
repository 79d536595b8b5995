#include "cmds/job_commands.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <filesystem>

#include "cmds/options/command_line.h"
#include "cmds/record_program.h"
#include "recorder/job/handover.h"
#include "trace/job/merge.h"
#include "utils/error.h"
#include "utils/log.h"
#include "utils/text.h"
#include "utils/unique_fd.h"

namespace mixtrace::cmds {
namespace {

// The files that options name are relative to where the user typed them, if this host has that.
Options read_outer_options(const recorder::HandedRank& rank) {
  const UniqueFd own_directory(::open(".", O_PATH | O_CLOEXEC));
  const bool moved = own_directory && ::chdir(rank.handover.outer.working_directory.c_str()) == 0;
  std::vector<std::string> words = rank.handover.words;
  words.push_back("./" + rank.program_path);  // Whatever its name, it is no option or command.
  Options options = parse_command_line(words);
  log::set_verbosity(options.verbosity);
  if (options.log_file) log::redirect(*options.log_file);
  if (options.script) options.script = std::filesystem::absolute(*options.script);
  if (moved && ::fchdir(own_directory.get()) != 0) {
    throw Error("cannot return to the rank's working directory", errno_text(errno));
  }
  return options;
}

}  // namespace

int run_merge(const Options& options) {
  if (options.operands.empty()) {
    throw Error("nothing to merge", "no directory is given",
                "name them, as in: mixtrace merge -d job.data node1.data node2.data");
  }
  const std::string target = options.directory.value_or(options.record.directory);
  const trace::Merged merged = trace::merge_jobs(options.operands, target, options.record.force);
  trace::RankSet all;
  if (merged.rank_count > 0) all.add(0, merged.rank_count - 1);
  const trace::RankSet missing = all.without(merged.ranks);
  log::note(fmt::format("{} holds {}{}", target, count_of(merged.ranks.size(), "rank"),
                        missing.empty() ? "" : ", and lacks " + missing.in_words()));
  return 0;
}

int run_rank_recorder(const std::vector<std::string>& arguments) {
  const recorder::HandedRank rank = recorder::receive_handover(arguments);
  const Options options = read_outer_options(rank);
  recorder::Config config = record_config(options);
  config.command = rank.command;
  config.program_path = rank.program_path;
  config.command_line = rank.handover.command_line;
  config.directory = rank.handover.directory;
  config.outer = rank.handover.outer;
  config.force = true;  // It may be a wrapper, such as env or numactl.
  config.print_time = false;
  return record_program(options, config);
}

}  // namespace mixtrace::cmds
