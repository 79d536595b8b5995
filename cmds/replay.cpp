#include "cmds/run.h"
#include "cmds/show.h"

namespace mixtrace::cmds {

int run_replay(const Options& options) {
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    views::replay(reader, replay_config(options), out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
