#include "cmds/options/option_file.h"
#include "cmds/run.h"
#include "recorder/network/server.h"

namespace mixtrace::cmds {

int run_recv(const Options& options) {
  recorder::network::serve({.address = options.bind_address,
                            .port = options.port,
                            .directory = options.directory.value_or(""),
                            .command = split_option_file(options.run_command, "--run-cmd"),
                            .max_size = options.record.max_size});
  return 0;
}

}  // namespace mixtrace::cmds
