#include "cmds/run.h"
#include "cmds/show.h"

namespace mixtrace::cmds {

int run_info(const Options& options) {
  show_trace(options, [&](const trace::Reader& reader, views::Output& out) {
    views::info(reader, {.by_task = options.by_task}, out);
  });
  return 0;
}

}  // namespace mixtrace::cmds
