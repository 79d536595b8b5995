#include <csignal>

#include "cmds/job_commands.h"
#include "cmds/options/command_line.h"
#include "cmds/run.h"
#include "protocol/launchers.h"
#include "recorder/record.h"
#include "utils/thread_memory.h"

int main(int argc, char** argv) {
  using namespace mixtrace::cmds;
  const std::vector<std::string> words(argv, argv + argc);
  mixtrace::fit_threads_to_limits();
  const int status = reporting_errors([&] {
    const bool is_rank = argc > 0 && words.front() == mixtrace::protocol::kRankRecorderName;
    return is_rank ? run_rank_recorder(words) : run(parse_command_line(words));
  });
  if (status != mixtrace::recorder::kInterrupted) return status;
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
  return 128 + SIGINT;
}
