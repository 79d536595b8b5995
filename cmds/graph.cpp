#include "cmds/run.h"
#include "cmds/show.h"

namespace mixtrace::cmds {

int run_graph(const Options& options) {
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    views::graph(reader, graph_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
