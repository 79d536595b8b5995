#include "cmds/mpi_team.h"
#include "cmds/run.h"

namespace mixtrace::cmds {

int run_graph(const Options& options) {
  views::GraphConfig config = graph_config(options);
  show_trace_as_team(options,
                     [&](const trace::Reader& reader, const Team& team, views::Output& out) {
                       config.team = &team;
                       views::graph(reader, config, out);
                     });
  return 0;
}

}  // namespace mixtrace::cmds
