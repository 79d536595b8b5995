#include "cmds/mpi_team.h"
#include "cmds/run.h"

namespace mixtrace::cmds {

int run_graph(const Options& options) {
  show_trace_as_team(options, [&](const trace::Reader& reader, views::Output& out) {
    views::graph(reader, graph_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
