#include "cmds/record_program.h"
#include "cmds/run.h"

namespace mixtrace::cmds {

int run_record(const Options& options) { return record_program(options, record_config(options)); }

}  // namespace mixtrace::cmds
