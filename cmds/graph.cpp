#include "cmds/mpi_team.h"
#include "cmds/run.h"
#include "cmds/show.h"
#include "probes/memory/graphs.h"
#include "utils/error.h"

namespace mixtrace::cmds {

int run_graph(const Options& options) {
  if (options.given.contains("mem")) {
    if (options.by_task) {
      throw Error("cannot use --mem with --task", "each asks for a graph of its own",
                  "give one of them");
    }
    show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
      views::graph_memory(reader, graph_config(options), out);
    });
    return 0;
  }
  show_trace_as_team(options, [&](const trace::Reader& reader, views::Output& out) {
    views::graph(reader, graph_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
