#include "cmds/mpi_team.h"
#include "cmds/run.h"

namespace mixtrace::cmds {

int run_report(const Options& options) {
  show_trace_as_team(options, [&](const trace::Reader& reader, views::Output& out) {
    views::report(reader, report_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
